"""How far topdown_cpu_seconds_total is from cpu.stat, and what an idle host shows."""
import time

from harness import Cgroup, Daemon

ROUNDS = 5
CPU = "topdown_cpu_seconds_total"

for engine in "bpf", "cgroup":
    with Cgroup() as parent, Daemon("--engine", engine, config="interval: 500ms\n") as daemon:
        errors = []
        for i in range(ROUNDS):
            busy = parent.child(f"busy{i}")
            busy.burn(1)
            counted = daemon.fresh_scrape().total(CPU, cgroup=busy.path)
            errors.append(counted / busy.cpu_seconds() - 1)
        before, began = daemon.fresh_scrape().total(CPU), time.monotonic()
        time.sleep(3)
        cpus = (daemon.fresh_scrape().total(CPU) - before) / (time.monotonic() - began)
    print(f"{engine}: error from {min(errors):+.2%} to {max(errors):+.2%}; at rest {cpus:.3f} CPUs")
