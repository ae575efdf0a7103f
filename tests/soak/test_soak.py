"""A soak of a few seconds over TLS, and proof that each check of the long one can fail."""
import base64
import dataclasses
import json
import ssl
import threading

import pytest

import harness
import loads
from certificates import Certificate
from record import Ledger, Record
from soak import soak

PASSWORD, HASH = "open sesame", "$2y$04$Xn2MlbEGg/G2GRUQZlbg5OMN5CkQWeNf6my8fcbvNwMLmpza4N9ES"


@pytest.mark.parametrize("engine", ["auto", "cgroup"])
def test_scrapes_watches_and_reloads_at_once_over_tls(engine, tmp_path):
    if reason := harness.why_not_privileged():
        pytest.skip(reason)
    server = Certificate(tmp_path, "server", names="IP:127.0.0.1")
    web = tmp_path / "web.yaml"
    web.write_text(json.dumps({
        "tls_server_config": {"cert_file": str(server.cert), "key_file": str(server.key)},
        "basic_auth_users": {"ann": HASH}}))
    credentials = base64.b64encode(f"ann:{PASSWORD}".encode()).decode()
    record = soak(cgroups=150, seconds=2.5, series=120, interval=0.2,
                  flags=("--engine", engine, "--web.config.file", web),
                  tls=ssl.create_default_context(cafile=server.cert),
                  headers={"Authorization": f"Basic {credentials}"})
    assert list(record.logical_faults()) == []


def ledger_of(*scrapes):
    ledger = Ledger("/soak")
    for scrape in scrapes:
        ledger.add("".join(f'topdown_cpu_seconds_total{{cgroup="{cgroup}"}} {value}\n'
                           for cgroup, value in scrape.items()))
    return ledger


SOUND = Record(ledger_of({"/": 5, "/soak/gone": 1, "/soak/a": 1}, {"/": 6, "/soak/a": 2}),
               wanted_rate=100, seconds=1, scrape_seconds=[0.001] * 100, reloads=1, watched=1,
               kernel_cpu_seconds=3, descriptors=(20, 20), memory=[50, 100, 100, 105])


def test_a_sound_record_passes():
    assert list(SOUND.all_faults()) == []


@pytest.mark.parametrize("change, fault", [
    ({"ledger": ledger_of({"/": 2, "/soak/a": 3}, {"/": 1.999})}, "fell from 2 to 1.999"),
    ({"ledger": ledger_of({"/": 2, "/soak/a": 3}, {"/": "NaN"})}, "fell from 2 to NaN"),
    ({"ledger": ledger_of({"/soak/a": 3})}, "not compared"),
    ({"reloads": 0}, "no reload"),
    ({"kernel_cpu_seconds": 3.04}, "-1.32% from cpu.stat"),
    ({"kernel_cpu_seconds": 2.96}, "+1.35% from cpu.stat"),
    ({"descriptors": (20, 21)}, "from 20 to 21"),
    ({"memory": [50, 100, 102, 104]}, "memory grew by 4.0%"),
    ({"memory": [50, 100, 100, 111]}, "memory grew by 11.0%"),
    ({"seconds": 1.1}, "only 90.9 scrapes")])
def test_each_check_can_fail(change, fault):
    [found] = dataclasses.replace(SOUND, **change).all_faults()
    assert fault in found


def test_a_scrape_that_is_not_answered_is_a_fault():
    class Stop(threading.Event):
        def is_set(self):
            return bool(record.faults)

    record = Record(Ledger("/soak"), 100)
    with harness.Daemon("--replay", harness.REPOSITORY / "demo/collection.csv") as daemon:
        daemon.stop()
        loads.scrape(loads.Port(daemon), 100, Stop(), record)
    assert "ConnectionRefusedError" in record.faults[0] and not record.scrape_seconds
