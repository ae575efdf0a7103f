"""Two tasks in two cgroups that take turns on one CPU as fast as they can."""
import os
import sys

# What a task does in each turn. With a fault, a counter of them has a known true value.
FAULT = "page.madvise(mmap.MADV_DONTNEED); page[0] = 1"
FAILED_FAULT = "libc.access(mmap.PAGESIZE, 0)"
NOTHING = "pass"

PLAYER = """
import ctypes, mmap, os, sys, time
libc = ctypes.CDLL(None)
cpu, seconds, period, inbox, outbox, serves = map(float, sys.argv[1:])
os.sched_setaffinity(0, {int(cpu)})
inbox, outbox = int(inbox), int(outbox)
page = mmap.mmap(-1, mmap.PAGESIZE, mmap.MAP_PRIVATE)
end = time.monotonic() + seconds
if serves:
    os.write(outbox, b".")
while os.read(inbox, 1):
    TURN
    if serves:
        now = time.monotonic()
        while period and now % period > period / 2:
            now = time.monotonic()
        if now > end:
            break
    os.write(outbox, b".")
"""


def run(first, second, seconds, period=0, turns=(FAULT, FAULT)):
    """With a period, the first task computes alone for the second half of each."""
    cpu = max(os.sched_getaffinity(0))
    ping, pong = os.pipe(), os.pipe()
    players = [cgroup.start(sys.executable, "-S", "-c", PLAYER.replace("TURN", turns[not serves]),
                            *map(str, (cpu, seconds, period, *ends, serves)), pass_fds=ends)
               for cgroup, ends, serves in [(first, (pong[0], ping[1]), 1),
                                            (second, (ping[0], pong[1]), 0)]]
    for end in ping + pong:
        os.close(end)
    assert [player.wait() for player in players] == [0, 0]
