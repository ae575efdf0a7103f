"""A real Prometheus that holds the generated fleet, and what the recording rules make of it."""
import contextlib
import json
import re
import subprocess
import time

import yaml

from fleet import SPAN, WEEK, Fleet
from harness import REPOSITORY
from prometheus import Prometheus

CONFIG = REPOSITORY / "config/prometheus"
STEP = 60  # between evaluations of a rule


def rules_in(file):
    groups = yaml.safe_load((CONFIG / file).read_text())["groups"]
    return [rule for group in groups for rule in group["rules"]]


def backfill(folder, series):
    """Stores (name, labels, [(time, value)]) where a Prometheus in this folder will find it."""
    file = folder / "samples.om"
    with open(file, "w") as out:
        for name, labels, samples in series:
            pairs = ",".join(f"{key}={json.dumps(text)}" for key, text in labels.items() if text)
            out.writelines(f"{name}{{{pairs}}} {value} {at:.3f}\n" for at, value in samples)
        out.write("# EOF\n")
    subprocess.run(["promtool", "tsdb", "create-blocks-from", "openmetrics", "--quiet", file,
                    folder / "data"], check=True)
    file.unlink()


def evaluate(prometheus, rules, end):
    for rule in rules:
        for series in prometheus.api("query_range", query=rule["expr"], start=end - SPAN + 300,
                                     end=end, step=STEP)["result"]:
            series["metric"].pop("__name__", None)
            yield rule["record"], series["metric"], series["values"]


@contextlib.contextmanager
def filled(folder):
    """Yields a Prometheus with `fleet` and `last_week`, each a Fleet, and `end`.

    Query it with time=end. The rules' series cover the last 20 minutes of each span.
    """
    end = int(time.time()) // STEP * STEP - STEP
    spans = Fleet(end), Fleet(end - WEEK, last_week=True)
    for span in spans:
        backfill(folder, span.series())
    # Rules read other rules, and Prometheus finds new blocks when it starts.
    waiting = rules_in("rules.yml")
    while waiting:
        names = {rule["record"] for rule in waiting}
        ready = [rule for rule in waiting if names.isdisjoint(re.findall(r"[\w:]+", rule["expr"]))]
        assert ready, "the rules read each other in a circle"
        with Prometheus(folder, {}) as prometheus:
            recorded = [each for span in spans for each in evaluate(prometheus, ready, span.end)]
        backfill(folder, recorded)
        waiting = [rule for rule in waiting if rule not in ready]
    with Prometheus(folder, {}) as prometheus:
        prometheus.end, (prometheus.fleet, prometheus.last_week) = end, spans
        yield prometheus
