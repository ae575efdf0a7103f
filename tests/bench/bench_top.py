#!/usr/bin/python3
"""topdownctl top with 2,000 cgroups: its cost for each snapshot, and the delay of a key."""
import json
import statistics
import time
from pathlib import Path

from ctl import ScriptedDaemon, Terminal, snapshot
from staged_api import many_rows

PERIOD = 0.25
SNAPSHOTS = 20
KEYS = 20


def cpu_seconds(pid):
    return sum(int((task / "schedstat").read_text().split()[0])
               for task in Path(f"/proc/{pid}/task").iterdir()) / 1e9


def delay(top, key, wanted):
    start = time.monotonic()
    top.press(key)
    while wanted not in top.screen():
        pass
    return time.monotonic() - start


def main():
    line = json.dumps(snapshot(many_rows(2000, seed=1))).encode()
    print(f"2,000 cgroups, {len(line) / 1e6:.1f} MB a snapshot, on a screen of 200 x 60")
    for view, flags in ("list", []), ("tree", ["--tree"]):
        with (ScriptedDaemon(line, period=PERIOD) as daemon,
              Terminal("top", "--socket", daemon.socket_path, *flags, size=(200, 60)) as top):
            top.wait_for("2000 series")
            pid = top.program_pid()
            time.sleep(2 * PERIOD)
            before = cpu_seconds(pid)
            time.sleep(SNAPSHOTS * PERIOD)
            cost = (cpu_seconds(pid) - before) / SNAPSHOTS
            delays = [delay(top, "r", ["r reversed", "r reverse "][i % 2]) for i in range(KEYS)]
            peak = Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]
        print(f"{view}: {cost * 1e3:.0f} ms of CPU a snapshot, {int(peak) / 1024:.0f} MiB; "
              f"from a key to the re-sorted screen, through tmux, "
              f"median {statistics.median(delays) * 1e3:.0f} ms, worst {max(delays) * 1e3:.0f} ms")


if __name__ == "__main__":
    main()
