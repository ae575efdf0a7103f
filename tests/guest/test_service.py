"""The Debian package under real systemd."""
import re

import pytest

from checks import ONE_LOOP, assert_engine, assert_no_counter_falls, instructions, label_values
from machines import Run

JOB = "/system.slice/job.service"
LEAST = 1 << 38 | 1 << 39  # CAP_PERFMON and CAP_BPF
SYS_ADMIN = 1 << 21


@pytest.fixture
def installed():
    return Run("debian", "install", "auto")


@pytest.fixture
def booted():
    return Run("paranoid-2", "booted", "auto")


def unit(run, moment):
    return dict(line.split("=", 1) for line in run.records[f"{moment}.unit"].splitlines())


def of_threads(run, moment, field):
    return set(re.findall(rf"(?m)^{field}:\s(\w+)", run.records[f"{moment}.threads"]))


def capabilities(run, moment):
    """Each set that any thread holds."""
    return {int(mask, 16) for mask in of_threads(run, moment, "Cap(?:Inh|Prm|Eff|Amb)")}


def assert_counting(run, moment, loops=1, engine="bpf"):
    assert unit(run, moment)["ActiveState"] == "active"
    assert_engine(run.scrape(moment), engine)
    assert instructions(run.scrape(moment), JOB) / loops == ONE_LOOP
    assert run.status(moment)["collection_errors"] == 0


def test_it_counts_as_installed_at_debians_level(installed):
    assert installed.json("installed.paranoid") == 3
    assert_counting(installed, "installed")
    assert unit(installed, "installed")["UnitFileState"] == "enabled"
    assert "bpf" in unit(installed, "installed")["StatusText"]
    assert capabilities(installed, "installed") == {LEAST | SYS_ADMIN}
    assert "0" not in of_threads(installed, "installed", "Uid")
    assert of_threads(installed, "installed", "Seccomp") == {"2"}


def test_the_sandbox_hides_nothing_about_the_cpu(installed):
    assert installed.json("plan.json")["pmus"] == installed.json("plan-unconfined.json")["pmus"]


def test_only_the_group_may_use_the_socket(installed):
    assert installed.json("member.code") == 0
    assert installed.json("stranger.code") == 1
    assert "ermission" in installed.records["stranger.output"]


def test_a_reload_applies_the_file_and_counters_carry_on(installed):
    assert installed.json("good-reload.code") == 0
    assert installed.status("reloaded")["interval"] == 1
    assert_counting(installed, "reloaded", loops=2)
    assert_no_counter_falls([installed.scrape(m) for m in ("installed", "reloaded", "refused")])


def test_a_bad_file_fails_the_reload_and_not_the_service(installed):
    assert installed.json("bad-reload.code") != 0
    assert re.search(r"topdownctl: .*topdownd.yaml.*level", installed.log("refused"))
    assert installed.scrape("refused").total("topdownd_config_last_reload_successful") == 0
    assert_counting(installed, "refused", loops=3)


def test_the_watchdog_leaves_a_working_daemon_alone(installed):
    assert unit(installed, "idle")["MainPID"] == unit(installed, "installed")["MainPID"]


def test_the_watchdog_replaces_a_stuck_daemon(installed):
    assert "Watchdog timeout" in installed.log("revived")
    assert unit(installed, "revived")["NRestarts"] == "1"
    assert_counting(installed, "revived")


def test_a_restart_changes_the_engine(installed):
    assert_counting(installed, "restarted", engine="cgroup")


def test_the_daemon_drops_what_the_unit_still_grants(installed):
    assert "cap_sys_admin" in unit(installed, "lowered")["AmbientCapabilities"]
    assert not any(held & SYS_ADMIN for held in capabilities(installed, "lowered"))
    assert_counting(installed, "lowered")


def test_an_upgrade_restarts_it_with_the_edited_file(installed):
    assert unit(installed, "upgraded")["MainPID"] != unit(installed, "lowered")["MainPID"]
    assert installed.status("upgraded")["interval"] == 1
    assert_counting(installed, "upgraded")


def test_a_purge_stops_it_and_leaves_nothing(installed):
    assert unit(installed, "purged")["ActiveState"] == "inactive"
    assert installed.json("processes.code") == 1
    assert installed.records["left"] == ""


def test_a_level_of_2_in_sysctl_d_keeps_sys_admin_out_of_the_unit(booted):
    assert booted.json("booted.paranoid") == 2
    assert unit(booted, "booted")["CapabilityBoundingSet"] == "cap_perfmon cap_bpf"
    assert capabilities(booted, "booted") == {LEAST}
    assert_counting(booted, "booted")


def test_the_filter_refuses_no_call_that_is_made(booted):
    assert (booted.json("reload.code"), booted.json("focus.code")) == (0, 0)
    assert "SYS" not in re.findall(r"status=\d+/(\w+)", booted.log("raised"))


def test_a_daemon_reload_follows_the_level_in_force(booted):
    assert "cap_sys_admin" in unit(booted, "raised")["AmbientCapabilities"]
    assert_counting(booted, "raised")


@pytest.mark.parametrize("moment, pod", [("open-logs", "db-0"), ("closed-logs", ""),
                                         ("granted", "db-0")])
def test_pod_names_need_a_readable_folder(booted, moment, pod):
    assert label_values(booted.scrape(moment), "topdown_instructions_total", "pod",
                        pod_uid="0d7c5a3e-1b2f-4c6d-8e9a-3f4b5c6d7e8f") == {pod}
