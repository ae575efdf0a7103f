"""From exec to the first scrape, with every metric group.

PERF_CATALOG names a kernel tree's tools/perf/pmu-events/arch, to measure with that as well.
"""
import os
import statistics
import time

from harness import Daemon

ROUNDS = 9


def measure(title, *flags):
    seconds = []
    for _ in range(ROUNDS):
        began = time.monotonic()
        with Daemon("--level", "2", "--metrics", "topdown", *flags, config="") as daemon:
            [(info, _), *_] = daemon.scrape().select("topdown_pmu_info")
            seconds.append(time.monotonic() - began)
    print(f"{title} ({info['microarchitecture']}, recipe {info['recipe']}): "
          f"median {statistics.median(seconds):.2f} s, at most {max(seconds):.2f} s")


measure("built-in catalog")
if folder := os.environ.get("PERF_CATALOG"):
    measure("the kernel's catalog", "--pmu-events", folder)
