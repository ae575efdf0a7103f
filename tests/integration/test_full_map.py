"""More cgroups run in one interval than the BPF map holds."""
import os
import signal

import pytest

from harness import Daemon

ENTRIES = 4096 * os.sysconf("SC_NPROCESSORS_CONF")
CPU = "topdown_cpu_seconds_total"


def test_the_rest_goes_to_the_root_and_counts_as_an_error(cgroup, why_not_bpf):
    if why_not_bpf:
        pytest.skip(why_not_bpf)
    if ENTRIES > 20_000:
        pytest.skip("with this many CPUs, filling the map takes too many cgroups")
    parent = cgroup.child("parent")
    for i in range(ENTRIES):
        parent.child(str(i))
    with Daemon("--engine", "bpf") as daemon:
        before = daemon.fresh_scrape()
        daemon.process.send_signal(signal.SIGSTOP)
        try:
            parent.python(f"""
import os, time
for i in range({ENTRIES}):
    with open(f"{parent.folder}/{{i}}/cgroup.procs", "w") as procs:
        procs.write("0")
    time.sleep(0.00005)
""")
            late = cgroup.child("late")
            late.burn(0.5)
        finally:
            daemon.process.send_signal(signal.SIGCONT)
        after = daemon.fresh_scrape()
        late.burn(0.2)
        recovered = daemon.fresh_scrape()
        assert "the BPF map is full" in daemon.log
    assert after.total("topdownd_collection_errors_total") == 1
    assert not after.select(CPU, cgroup=late.path)
    assert after.total(CPU, cgroup="/") - before.total(CPU, cgroup="/") > 0.49
    assert recovered.total(CPU, cgroup=late.path) == pytest.approx(0.2, abs=0.05)
