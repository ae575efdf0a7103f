"""Readings of a scrape that several tests share."""
import pytest

from machines import INSTRUCTIONS

JOB = "/job"
ONE_LOOP = pytest.approx(INSTRUCTIONS, rel=0.02)
ONE_LOOP_OF_SECONDS = pytest.approx(INSTRUCTIONS / 1e9, rel=0.03)
SLOT_FAMILIES = ("topdown_slots_total", "topdown_slots_ratio", "topdown_level2_slots_total",
                 "topdown_host_slots_total", "topdown_host_slots_ratio")


def instructions(scrape, cgroup=JOB):
    return scrape.total("topdown_instructions_total", cgroup=cgroup)


def cpu_seconds(scrape, cgroup=JOB):
    return scrape.total("topdown_cpu_seconds_total", cgroup=cgroup)


def coverage(scrape, cgroup=JOB):
    return (scrape.total("topdown_time_running_seconds_total", cgroup=cgroup) /
            scrape.total("topdown_time_enabled_seconds_total", cgroup=cgroup))


def label_values(scrape, metric, label, **wanted):
    return {labels[label] for labels, _ in scrape.select(metric, **wanted)}


def why_no_level1(scrape):
    return label_values(scrape, "topdown_missing_info", "reason", what="level1")


def assert_engine(scrape, engine):
    assert label_values(scrape, "topdown_source_info", "source") == {engine}


def assert_absent(scrape, *families):
    assert [sample for sample in scrape.samples if sample[0] in families] == []


def assert_no_counter_falls(scrapes):
    def counters(scrape):
        return {(name, *sorted(labels.items())): value for name, labels, value in scrape.samples
                if name.endswith("_total")}

    assert len(scrapes) > 1
    for earlier, later in zip(map(counters, scrapes), map(counters, scrapes[1:])):
        assert earlier
        for series, value in earlier.items():
            assert later[series] >= value, series
