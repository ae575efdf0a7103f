"""What the PMU cannot count is absent, with the reason."""
import pytest

from checks import (JOB, ONE_LOOP, ONE_LOOP_OF_SECONDS, SLOT_FAMILIES, assert_absent,
                    assert_no_counter_falls, cpu_seconds, instructions, label_values, why_no_level1)
from machines import Run

CYCLE_FAMILIES = ("topdown_cycles_total", "topdown_instructions_total")


def assert_no_top_down(scrape):
    assert_absent(scrape, *SLOT_FAMILIES, "topdown_stalled_cycles_total")
    assert [value for _, value in scrape.select("topdown_available")] == [0]
    categories = "topdown_category_cpu_seconds_total"
    assert label_values(scrape, categories, "category") == {"unmeasured"}
    assert scrape.total(categories, cgroup=JOB) == ONE_LOOP_OF_SECONDS


@pytest.mark.parametrize("machine, core, reason", [("n1", "neoverse-n1", "no_events"),
                                                   ("n2", "neoverse-n2", "dead_counters")])
def test_dead_counters_give_no_stalls_and_no_slots(machine, core, reason, engine):
    run = Run(machine, "plain", engine)
    scrape = run.scrape("looped")
    assert_no_top_down(scrape)
    assert why_no_level1(scrape) == {reason}
    assert f"no level1 ({reason})" in run.log("looped")
    [plan] = run.json("plan")["pmus"]
    assert (plan["microarchitecture"], plan["recipe"]) == (core, "ipc")
    [stalls] = [recipe for recipe in plan["rejected"] if "stall" in recipe["formulas"]]
    assert stalls["reason"] == "dead_counters"
    assert f"nor are there stalled cycles: {stalls['detail']}" in run.log("looped")
    assert instructions(scrape) == ONE_LOOP


def test_without_a_pmu_only_software_events_count(engine):
    run = Run("no-pmu", "plain", engine)
    scrape = run.scrape("looped")
    assert_no_top_down(scrape)
    assert_absent(scrape, *CYCLE_FAMILIES)
    assert why_no_level1(scrape) == {"no_pmu"}
    assert run.log("looped").count("no hardware PMU") == 1
    assert scrape.total("topdown_page_faults_total", cgroup=JOB) > 0
    assert scrape.total("topdown_context_switches_total", cgroup=JOB) > 0


def test_a_pinned_competitor_gives_pmu_busy(engine):
    run = Run("n1", "pinned", engine)
    scrape = run.scrape("busy")
    assert_no_top_down(scrape)
    assert_absent(scrape, *CYCLE_FAMILIES)
    assert why_no_level1(scrape) == {"pmu_busy"}
    assert "another tool holds the counters" in run.log("busy")


def test_counting_begins_at_the_first_retry_after_it_leaves(engine):
    run = Run("n1", "pinned", engine)
    assert why_no_level1(run.scrape("freed")) == {"no_events"}
    assert instructions(run.scrape("recovered")) == ONE_LOOP
    assert cpu_seconds(run.scrape("recovered")) - cpu_seconds(run.scrape("busy")) == \
        ONE_LOOP_OF_SECONDS
    assert_no_counter_falls(run.scrapes())


def test_nothing_is_guessed_when_it_comes_back(engine):
    run = Run("n1", "pinned", engine)
    before, after = run.scrape("recovered"), run.scrape("busy-again")

    def gain(family):
        return after.total(family, cgroup=JOB) - before.total(family, cgroup=JOB)

    assert gain("topdown_instructions_total") == 0
    assert gain("topdown_time_running_seconds_total") == 0
    assert gain("topdown_time_enabled_seconds_total") == ONE_LOOP_OF_SECONDS
