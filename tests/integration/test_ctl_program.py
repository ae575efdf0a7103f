"""topdownctl stat -- COMMAND."""
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import ctl
import harness
import software_pmu

BURN = "import time\nwhile time.process_time() < {}: pass"


@pytest.fixture
def stat(cgroup, tmp_path):
    """Starts stat in a cgroup, in which it must leave no other behind."""
    def start(*words):
        return cgroup.start(ctl.PROGRAM, "stat", "--json", "--output", tmp_path / "report", *words)

    start.report = lambda: json.loads((tmp_path / "report").read_text())
    yield start
    assert [path for path in cgroup.folder.iterdir() if path.is_dir()] == []


@pytest.fixture
def pmu(tmp_path, monkeypatch):
    monkeypatch.setenv("PERF_CPUID", software_pmu.CPUID)
    return software_pmu.flags(tmp_path)[:-2]


def test_only_the_command_is_counted(stat, pmu, engine):
    with harness.Cgroup() as other:
        other.start(sys.executable, "-S", "-c", "while True: pass")
        assert stat(*pmu, "--engine", engine, "--", sys.executable, "-S", "-c",
                    BURN.format(0.3)).wait() == 0
    report = stat.report()
    [command] = report["cgroups"]
    assert command["cpus"] * report["seconds"] == pytest.approx(0.3, abs=0.03)
    assert command["level1"]["frontend_bound"] == pytest.approx(0.2, abs=0.02)
    assert "cpus" not in report["host"][0] and "level1" not in report["host"][0]


def test_metrics_are_of_the_whole_run(stat, pmu, tmp_path):
    (tmp_path / "catalog/x86/software/metrics.json").write_text(json.dumps([
        {"MetricName": "faults_per_cycle", "MetricExpr": "faults / cycles", "MetricGroup": "own"}]))
    # The faults are all in the first interval, and most of the cycles in the second.
    pages = 20000
    code = f"{harness.touch_pages(pages)}\nimport time\ntime.sleep(2)\n{BURN.format(0.4)}"
    assert stat(*pmu, "--metrics", "own", "--", sys.executable, "-S", "-c", code).wait() == 0
    [command] = stat.report()["cgroups"]
    assert command["cycles"] == pytest.approx(0.4e9, rel=0.25)
    assert command["metrics"] == {
        "faults_per_cycle": pytest.approx(1.05 * pages / command["cycles"], rel=0.05)}


def test_counts_in_doubt_at_the_end_are_reported(stat, pmu, tmp_path):
    recipe = tmp_path / "catalog/x86/software/faults.json"
    recipe.write_text(recipe.read_text().replace(
        '"1 - backend_bound - frontend_bound - bad_speculation"', '"0.7 * instructions / cycles"'
    ).replace(f"{software_pmu.STALL} * faults", "100 * faults * faults / 50"))
    assert stat(*pmu, "--", sys.executable, "-S", "-c", harness.touch_pages(20000)).wait() == 0
    [command] = stat.report()["cgroups"]
    assert "level1" not in command
    assert any("do not add up at the end" in note for note in command["notes"])
    assert any(note.startswith("100.0% of the CPU time") for note in command["notes"])


@pytest.mark.parametrize("program, status", [
    (["sh", "-c", "exit 3"], 3), (["sh", "-c", "kill -KILL $$"], 137),
    (["no-such-program"], 127), ([os.devnull], 126)])
def test_the_status_is_the_commands(stat, program, status):
    assert stat("--", *program).wait() == status


def test_a_failure_to_count_does_not_run_the_command(stat, tmp_path):
    assert stat("--metrics", "no-such-group", "--", "touch", tmp_path / "ran").wait() == 125
    assert not (tmp_path / "ran").exists()


def test_stdin_and_stdout_are_the_commands(privileged):
    result = ctl.run("stat", "--", "cat", input="words")
    assert result.stdout == "words" and "s of CPU time" in result.stderr


def test_a_signal_reaches_the_command(stat, tmp_path):
    process = stat("--", "sh", "-c", f"touch {tmp_path}/ran; exec sleep 60")
    harness.wait_for((tmp_path / "ran").exists, "the command")
    process.terminate()
    assert process.wait(harness.PATIENCE) == 128 + signal.SIGTERM and stat.report()["cgroups"]


def test_ctrl_c_still_reports_and_tidies_up(privileged):
    script = "grep ^0:: /proc/self/cgroup; exec sleep 60"
    with ctl.Terminal("stat", "--", "sh", "-c", script, size=(300, 30)) as terminal:
        path = terminal.wait_for("/command").split()[0].removeprefix("0::")
        folder = Path(f"{harness.cgroup2_mount()}{path}").parent
        assert folder.exists()
        terminal.press("C-c")
        assert "s of CPU time" in terminal.wait_for("status 130") and not folder.exists()


def test_leftover_processes_go_on_outside(stat, cgroup, tmp_path):
    inner = f"{cgroup.folder}/topdownctl-*/command"
    script = (f"cd {inner}; mkdir nested; sleep 60 & echo $! > nested/cgroup.procs; "
              f"echo $! > {tmp_path}/pid")
    assert stat("--", "sh", "-c", script).wait() == 0
    pid = (tmp_path / "pid").read_text()
    try:
        assert (cgroup.folder / "cgroup.procs").read_text() == pid
        assert "left 1 process running" in stat.report()["notes"][0]
    finally:
        os.kill(int(pid), signal.SIGKILL)


def test_without_permission_it_says_what_to_do(privileged):
    result = subprocess.run(["./topdownctl", "stat", "--", "echo", "ran"], cwd=harness.BIN,
                            user=65534, capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (125, "") and "sudo" in result.stderr
