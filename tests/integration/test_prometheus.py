"""Slots from the real kernel, through both engines, to a real Prometheus."""
import subprocess

import pytest

import software_pmu
from harness import Daemon, touch_pages, wait_for
from prometheus import Prometheus, scraping

SHARES = """sum by (cgroup, category) (increase(topdown_slots_total[1m]))
  / on (cgroup) group_left sum by (cgroup) (increase(topdown_slots_total[1m]))"""


def test_each_cgroup_gets_the_slots_of_its_own_work(engine, cgroup, tmp_path):
    faulting, computing = cgroup.child("faulting"), cgroup.child("computing")
    with Daemon("--engine", engine, *software_pmu.flags(tmp_path)) as daemon:
        faulting.python(touch_pages(50_000))
        computing.burn(0.2)
        scrape = daemon.fresh_scrape()
    for child in faulting, computing:
        faults = scrape.total("topdown_page_faults_total", cgroup=child.path)
        stalled = scrape.total("topdown_slots_total", cgroup=child.path, category="backend_bound")
        assert stalled == pytest.approx(software_pmu.STALL * faults, rel=0.01)
        assert scrape.total("topdown_category_cpu_seconds_total", cgroup=child.path) == (
            pytest.approx(child.cpu_seconds(), rel=0.05))
    assert scrape.total("topdown_page_faults_total", cgroup=faulting.path) >= 50_000
    assert scrape.total("topdown_slots_total") == pytest.approx(
        scrape.total("topdown_host_slots_total"))
    check = subprocess.run(["promtool", "check", "metrics"], input=scrape.text, text=True,
                           capture_output=True)
    assert (check.returncode, check.stdout + check.stderr) == (0, "")


def test_promql_gives_shares_per_cgroup(cgroup, tmp_path):
    def shares():
        return {labels["category"]: value for labels, value in prometheus.query(SHARES)
                if labels["cgroup"] == cgroup.path and value >= 0}

    with Daemon(*software_pmu.flags(tmp_path)) as daemon:
        with Prometheus(tmp_path, scraping(daemon, "200ms")) as prometheus:
            cgroup.start("sh", "-c", "while :; do :; done")
            found = wait_for(shares, "two scrapes")
    assert found == pytest.approx({"retiring": 0.7, "bad_speculation": 0.1, "frontend_bound": 0.2,
                                   "backend_bound": 0}, abs=0.01)
