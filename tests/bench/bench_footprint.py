"""Descriptors, memory and CPU time with 1,000 cgroups that all run, while being scraped."""
import os
import sys
import tempfile
import time
from pathlib import Path

import software_pmu
from harness import Cgroup, Daemon

CGROUPS = 1000
SECONDS = 10

VISIT_ALL = f"""import glob, sys, time
files = glob.glob(sys.argv[1] + "/*/cgroup.procs")
end = time.monotonic() + {SECONDS}
while time.monotonic() < end:
    for file in files:
        with open(file, "w") as procs:
            procs.write("0")
        time.sleep(0.0002)
"""


def megabytes(pid, field):
    status = dict(line.split(":") for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return int(status[field].split()[0]) * 1024 / 1e6


def main():
    with Cgroup() as parent, tempfile.TemporaryDirectory() as folder:
        for i in range(CGROUPS):
            parent.child(f"workload-{i:04}.service")
        with Daemon("--engine", "bpf", *software_pmu.flags(Path(folder)),
                    config="interval: 2s\n") as daemon:
            load = parent.start(sys.executable, "-c", VISIT_ALL, parent.folder)
            while load.poll() is None:
                daemon.request("/metrics", headers={"Accept-Encoding": "gzip"}).read()
                daemon.request("/v1/snapshot").read()
                time.sleep(0.5)
            scrape = daemon.fresh_scrape()
            pid = daemon.process.pid
            print(f"{len(scrape.select('topdown_cycles_total'))} cgroups on {os.cpu_count()} CPUs: "
                  f"{len(scrape.samples)} series, {len(scrape.text) / 1e6:.1f} MB of text")
            print(f"descriptors: {len(os.listdir(f'/proc/{pid}/fd'))} (target 100)")
            print(f"resident: {megabytes(pid, 'VmRSS'):.1f} MB, "
                  f"at the peak {megabytes(pid, 'VmHWM'):.1f} MB (target 40)")


main()
