"""--metrics topdown on cores whose events only sysfs lists."""
import re

import pytest

from checks import JOB, ONE_LOOP, assert_absent, instructions, label_values
from machines import Run

# What each group's metrics need, from the Arm architecture and not from the catalog.
MIX = ("ld_spec", "st_spec", "ase_spec", "vfp_spec", "dp_spec", "crypto_spec", "br_immed_spec")
INPUTS = {
    "topdown_tl": [("inst_retired", "cpu_cycles"), ("stall_frontend", "cpu_cycles"),
                   ("stall_backend", "cpu_cycles")],
    "topdown_fe_br": [("br_retired", "inst_retired"), ("br_pred", "inst_retired"),
                      ("br_mis_pred", "inst_retired"), ("br_mis_pred_retired", "inst_retired")],
    "topdown_fe_itlb": [("itlb_walk", "inst_retired")],
    "topdown_fe_icache": [("l1i_cache_refill", "inst_retired")],
    "topdown_be_dtlb": [("dtlb_walk", "inst_retired")],
    "topdown_be_mix": [(kind, "inst_spec") for kind in MIX],
    "topdown_be_dcache_l1": [("l1d_cache_refill", "inst_retired")],
    "topdown_be_dcache_l2": [("l2d_cache_refill", "inst_retired")],
    "topdown_be_dcache_llc": [("ll_cache_miss_rd", "inst_retired")],
}


def test_groups_appear_as_far_as_sysfs_has_their_events(engine):
    run = Run("a53", "metric-groups", engine)
    sysfs = dict(re.findall(r"(\w+):event=(\w+)", run.records["sysfs"]))
    possible = {group: [inputs for inputs in metrics if sysfs.keys() >= {*inputs}]
                for group, metrics in INPUTS.items()}
    scrape = run.scrape("looping")
    assert label_values(scrape, "topdown_pmu_info", "microarchitecture") == {"cortex-a53"}

    missing = {labels["what"]: labels["reason"]
               for labels, _ in scrape.select("topdown_missing_info") if labels["what"] != "level1"}
    assert missing == {group: "no_events" for group in INPUTS if not possible[group]}
    assert len(scrape.select("topdown_metric", cgroup=JOB)) == sum(map(len, possible.values()))
    [plan] = run.json("plan")["pmus"]
    assert {int(event["config"], 16) for group in plan["groups"] for event in group} == \
        {int(code, 16) for code in sysfs.values()}
    [partial] = plan["left_out"]
    assert partial["what"] == "topdown_tl" and "frontend_stalls_per_cycle" in partial["detail"]


def test_the_metric_that_can_be_counted_is_right(engine):
    run = Run("a53", "metric-groups", engine)
    [(labels, value)] = run.scrape("looping").select("topdown_metric", cgroup=JOB)
    assert (labels["metric"], value) == ("instructions_per_cycle", pytest.approx(1, rel=0.02))
    events = run.scrape("looped").select("topdown_event_total", cgroup=JOB)
    assert [count / 2 for _, count in events] == [ONE_LOOP, ONE_LOOP]


def test_dead_events_give_no_metric(engine):
    """The catalog gives Neoverse N1 every group, but here their events open and read 0."""
    scrape = Run("n1", "metric-groups", engine).scrape("looping")
    assert_absent(scrape, "topdown_metric", "topdown_event_total")
    assert label_values(scrape, "topdown_missing_info", "what", reason="dead_counters") == {*INPUTS}
    assert instructions(scrape) > 0
