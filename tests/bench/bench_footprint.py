"""CPU time, memory and descriptors with 1,000 containers that all run, and with 10,000.

The contenders run side by side at an interval of 2 s, so a round is one interval of each, in turn.
First nothing is asked of them; then each new snapshot is fetched plain, gzipped and as JSON.
"""
import contextlib
import ctypes
import gzip
import hashlib
import itertools
import os
import subprocess
import tempfile
import time
import uuid
from collections import Counter
from pathlib import Path
from statistics import median

from contenders import PROGRAMS, CgroupSet, Events, Perf, allow_descriptors, without_unfit_perf
from figures import ROUNDS, chosen, print_method, print_ratio, spread, verdict
from harness import Cgroup

FEW, MANY = 1000, 10_000
INTERVAL = 2
SCRAPED_ROUNDS = max(ROUNDS // 2, 2)
# Most of perf's time goes into a search for each line's rate, so it also runs without printing.
PERFS = {"perf": [], "perf --quiet": ["--quiet"]}


def containers(parent, count, rootfs):
    """Two in each pod, named as by the kubelet and containerd under systemd."""
    burstable = parent.child("kubepods.slice").child("kubepods-burstable.slice")
    (rootfs / "var/log/containers").mkdir(parents=True)
    cgroups = []
    for i in range(count // 2):
        uid = str(uuid.uuid5(uuid.NAMESPACE_OID, str(i)))
        pod = burstable.child(f"kubepods-burstable-pod{uid.replace('-', '_')}.slice")
        name, namespace = f"checkout-api-{i:04}-5d4f7b9c8d-x2k9p", f"team-{i % 40:02}"
        (rootfs / f"var/log/pods/{namespace}_{name}_{uid}").mkdir(parents=True)
        for container in "server", "sidecar":
            key = hashlib.sha256(f"{uid}{container}".encode()).hexdigest()
            (rootfs / f"var/log/containers/{name}_{namespace}_{container}-{key}.log").touch()
            cgroups.append(pod.child(f"cri-containerd-{key}.scope"))
    return CgroupSet(cgroups, f"{burstable.path}/*/*", ["--path.rootfs", rootfs])


@contextlib.contextmanager
def sleepers(cgroups):
    with subprocess.Popen([PROGRAMS / "sleepers"], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          text=True) as load:
        print(*(cgroup.folder for cgroup in cgroups.all), "", sep="\n", file=load.stdin, flush=True)
        assert load.stdout.readline() == "ready\n"
        yield


def cpu_milliseconds(pid):
    clock = ctypes.c_int()
    assert ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)) == 0
    return 1000 * time.clock_gettime(clock.value)


def megabytes(pid, field):
    status = dict(line.split(":", 1)
                  for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return int(status[field].split()[0]) * 1024 / 1e6


def cpu_per_interval(running):
    def read():
        return {name: cpu_milliseconds(each.process.pid) for name, each in running.items()}

    marks, began = [read()], time.monotonic()
    for turn in range(1, ROUNDS + 1):
        time.sleep(max(began + turn * INTERVAL - time.monotonic(), 0))
        marks.append(read())
    return {name: [after[name] - before[name] for before, after in zip(marks, marks[1:])]
            for name in running}


def cpu_of_scrapes(daemon):
    """For a new snapshot, asked for in every way."""
    with daemon.request("/v1/watch?cgroup=/nothing") as lines:
        for _ in range(2):
            lines.readline()
    before = cpu_milliseconds(daemon.process.pid)
    for path, encoding in ("/metrics", "identity"), ("/metrics", "gzip"), ("/v1/snapshot", ""):
        with daemon.request(path, headers={"Accept-Encoding": encoding}) as response:
            assert response.status == 200 and response.read()
    return cpu_milliseconds(daemon.process.pid) - before


def demand_all_measured(daemon, count):
    """A daemon that missed cgroups, or their names, would look cheap."""
    rows = daemon.json("/v1/snapshot")["cgroups"]
    measured = {row["cgroup"] for row in rows if "level1" in row and "pod" in row["labels"]}
    notes = Counter(note for row in rows for note in row["notes"])
    assert len(measured) > 0.99 * count, f"{len(measured)} of {count} have shares: {notes}"


def describe_scrape(daemon):
    packed = daemon.request("/metrics", headers={"Accept-Encoding": "gzip"}).read()
    text = gzip.decompress(packed)
    series = text.count(b"\n") - text.count(b"\n#") - 1
    return f"{series} series in {len(text) / 1e6:.1f} MB, {len(packed) / 1e6:.2f} MB gzipped"


def measure(events, names, count):
    with contextlib.ExitStack() as stack:
        parent = stack.enter_context(Cgroup())
        rootfs = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        cgroups = containers(parent, count, rootfs)
        stack.enter_context(sleepers(cgroups))
        running = {name: stack.enter_context(
            Perf(events, cgroups, "-I", str(1000 * INTERVAL), *PERFS[name]) if name in PERFS else
            events.daemon(name, cgroups, f"{INTERVAL}s")) for name in names}
        daemons = {name: each for name, each in running.items() if name not in PERFS}
        time.sleep(2.5 * INTERVAL)
        unscraped = cpu_per_interval(running)
        results = {name: {"unscraped": unscraped[name],
                          "at rest": megabytes(each.process.pid, "VmRSS"),
                          "descriptors": len(os.listdir(f"/proc/{each.process.pid}/fd"))}
                   for name, each in running.items()}
        for name, daemon in daemons.items():
            demand_all_measured(daemon, count)
            scraped = [cpu_of_scrapes(daemon) for _ in range(SCRAPED_ROUNDS)]
            pid = daemon.process.pid
            results[name] |= {"scraped": scraped, "resident": megabytes(pid, "VmRSS"),
                              "peak": megabytes(pid, "VmHWM"),
                              "scrape": describe_scrape(daemon)}
    if "perf" in running:
        counted = running["perf"].counts_by_cgroup(events)
        assert len(counted) == count, f"perf counted {len(counted)} of {count} cgroups"
    for name, result in results.items():
        print(f"{count} cgroups, {name}: {spread(result['unscraped'], ' ms', 2)} of CPU "
              f"an interval, {result['at rest']:.1f} MB resident, "
              f"{result['descriptors']} descriptors")
        if name in daemons:
            print(f"  scraped in three ways: {spread(result['scraped'], ' ms', 1)} more, "
                  f"{result['resident']:.1f} MB, at the peak {result['peak']:.1f} MB; "
                  + result["scrape"])
    return results


def with_room_for(count, names, events):
    needed = ((events.count + 1) * os.cpu_count() + 1) * (count + 1) + 100
    limit = allow_descriptors()
    if "cgroup" not in names or needed <= limit:
        return names
    print(f"{count} cgroups, cgroup: not run; it needs {needed} descriptors and may have {limit}")
    return [name for name in names if name != "cgroup"]


def report(few, many):
    for name, peer in itertools.product(few, few):
        if name not in PERFS and peer in PERFS:
            print_ratio(f"CPU of {name}, unscraped, over that of {peer}", few[name]["unscraped"],
                        few[peer]["unscraped"], 0.2 if (name, peer) == ("bpf", "perf") else None)
    if "bpf" in few:
        peak, descriptors = few["bpf"]["peak"], few["bpf"]["descriptors"]
        print(f"Peak memory of bpf: {peak:.1f} MB; {verdict(peak, 40)}")
        print(f"Descriptors of bpf: {descriptors}; {verdict(descriptors, 100)}")
    for name in many:
        growths = {f"CPU, {row}": median(many[name][row]) / median(few[name][row])
                   for row in ("unscraped", "scraped")}
        growths["peak memory"] = many[name]["peak"] / few[name]["peak"]
        for row, growth in growths.items():
            print(f"From {FEW} to {MANY} cgroups, {name}, {row}: {growth:.1f}-fold"
                  + (f"; {verdict(growth, 12)}" if name == "bpf" else ""))


def main():
    names = without_unfit_perf(chosen("perf", "bpf", "cgroup"))
    if "perf" in names:
        names.insert(1, "perf --quiet")
    with tempfile.TemporaryDirectory() as folder:
        events = Events(folder)
        print_method()
        few = measure(events, with_room_for(FEW, names, events), FEW)
        names = with_room_for(MANY, [name for name in few if name not in PERFS], events)
        report(few, measure(events, names, MANY) if names else {})


main()
