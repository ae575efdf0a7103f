"""Jumps of the wall clock, a day ahead and two days back."""
import json
from datetime import datetime

import pytest
from pytest import approx

from checks import (JOB, ONE_LOOP, ONE_LOOP_OF_SECONDS, assert_no_counter_falls, cpu_seconds,
                    instructions)
from machines import Run


@pytest.fixture
def run(engine):
    return Run("faults", "clock-jump", engine)


def watched(run):
    """The uptime at which each snapshot came, and the snapshot. The first is an old one."""
    lines = [line.split(" ", 1) for line in run.records["watch"].splitlines()[1:]]
    return [(float(uptime), json.loads(snapshot)) for uptime, snapshot in lines]


def test_the_rhythm_holds(run):
    uptimes, snapshots = zip(*watched(run))
    for earlier, later in zip(uptimes, uptimes[1:]):
        assert later - earlier == approx(2, abs=0.1)
    assert [each["seconds"] for each in snapshots] == approx([2] * len(snapshots), abs=0.1)


def test_rates_hold_in_the_interval_of_a_jump(run):
    snapshots = [snapshot for _, snapshot in watched(run)]
    jumps = {}
    for earlier, later in zip(snapshots, snapshots[1:]):
        step = datetime.fromisoformat(later["time"]) - datetime.fromisoformat(earlier["time"])
        if days := round(step.total_seconds() / 86400):
            jumps[days], = (row["cpus"] for row in later["cgroups"] if row["cgroup"] == JOB)
    assert jumps == approx({1: 1, -2: 1}, abs=0.03)


def test_counters_and_retained_series_hold(run):
    assert instructions(run.scrape("jumped-172800")) / 4 == ONE_LOOP
    assert cpu_seconds(run.scrape("jumped-172800")) / 4 == ONE_LOOP_OF_SECONDS
    assert instructions(run.scrape("jumped-172800"), f"{JOB}-gone") > 0
    assert_no_counter_falls(run.scrapes())
