"""What a soak does to the daemon: cgroups that come and go, scrapes, a watch and reloads."""
import collections
import ctypes
import gzip
import http.client
import json
import os
import signal
import time

from harness import PATIENCE, wait_for

ALIVE = 50  # cgroups at one time
WORK = 0.001  # seconds of CPU time in each, besides those of starting and ending a process


def paced(rate, stop=None):
    """Yields 0, 1, 2... at this rate, and catches up after a delay."""
    began, turn = time.monotonic(), 0
    while not (stop and stop.is_set()):
        time.sleep(max(0, began + turn / rate - time.monotonic()))
        yield turn
        turn += 1


def run_in(cgroup):
    """Runs a process that is born there, since moving one makes it unclear whose its time is."""
    clone3, into_cgroup = 435, 1 << 33
    folder = os.open(cgroup.folder, os.O_DIRECTORY)
    args = (ctypes.c_uint64 * 11)(into_cgroup, 0, 0, 0, signal.SIGCHLD, 0, 0, 0, 0, 0, folder)
    child = ctypes.CDLL(None, use_errno=True).syscall(clone3, args, ctypes.sizeof(args))
    if child == 0:
        while time.process_time() < WORK:
            pass
        os._exit(0)
    if child < 0:
        raise OSError(ctypes.get_errno(), "clone3")
    os.close(folder)
    os.waitpid(child, 0)


def churn(parent, count, seconds):
    """Returns the CPU time of all by cpu.stat. This needs a process without threads."""
    alive, cpu_seconds = collections.deque(), 0

    def remove_oldest():
        nonlocal cpu_seconds
        cpu_seconds += alive[0].cpu_seconds()
        alive.popleft().remove()

    for turn, _ in zip(range(count), paced(count / seconds)):
        # Every tenth is a service that restarts, and so continues its series.
        name = f"job-{turn}.scope" if turn % 10 else f"{turn % (ALIVE + 10)}.service"
        alive.append(parent.child(name))
        run_in(alive[-1])
        if len(alive) > ALIVE:
            remove_oldest()
    time.sleep(0.1)  # for the last process to leave its CPU
    while alive:
        remove_oldest()
    return cpu_seconds


class Port:
    """The daemon's port, with the TLS and the password that it demands, if any."""

    def __init__(self, daemon, tls=None, headers=None):
        self.address = ("127.0.0.1", daemon.port)
        self.tls = tls
        self.headers = {"Accept-Encoding": "gzip", **(headers or {})}

    def connect(self):
        if self.tls:
            return http.client.HTTPSConnection(*self.address, timeout=PATIENCE, context=self.tls)
        return http.client.HTTPConnection(*self.address, timeout=PATIENCE)

    def get(self, connection, path):
        connection.request("GET", path, headers=self.headers)
        response = connection.getresponse()
        if response.status != 200:
            raise http.client.HTTPException(f"{path} answered {response.status}")
        return response


def scrape(port, rate, stop, record, ledger=None):
    connection, last = port.connect(), None
    for turn in paced(rate, stop):
        began = time.monotonic()
        try:
            body = port.get(connection, "/metrics").read()
            record.scrape_seconds.append(time.monotonic() - began)
            if body != last:  # it changes once in an interval
                last, text = body, gzip.decompress(body).decode()
                if "\ntopdownd_build_info" not in text or not text.endswith("\n"):
                    raise ValueError("a scrape is not whole")
                if ledger:
                    ledger.add(text)
        except Exception as error:
            record.faults.append(f"a scrape failed: {error!r}")
            connection.close()
        if turn % 10 == 9:
            connection.close()
    connection.close()


def watch(port, cgroup, stop, record):
    while not stop.is_set():
        connection = port.connect()
        lines = port.get(connection, f"/v1/watch?cgroup={cgroup.path}")
        for _ in range(3):
            json.loads(lines.readline())
            record.watched += 1
        connection.close()


def reload(daemon, configs, rate, stop, record):
    """Takes the configurations in turn, with a broken one among them, and ends on the first."""
    def status():
        return daemon.json("/v1/status", unix=True)

    def apply(config, by_signal):
        before = status()["reloads"]
        daemon.config.write_text(config or "no_such_key: 1\n")
        if by_signal:
            daemon.process.send_signal(signal.SIGHUP)
        else:
            daemon.json("/v1/reload", method="POST", unix=True)
        wait_for(lambda: status()["reloads"] > before, "a reload")
        if status()["last_reload_successful"] != bool(config):
            record.faults.append(f"a reload went wrong: {status().get('last_reload_error')}")
        record.reloads += 1

    cycle = [*configs[1:], None, configs[0]]
    for turn in paced(rate, stop):
        apply(cycle[turn % len(cycle)], by_signal=turn // len(cycle) % 2)
    apply(configs[0], by_signal=False)
