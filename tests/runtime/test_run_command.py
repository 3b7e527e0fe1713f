"""A command is bounded in time and output, whatever it does."""

import pytest

from cns_bridge.runtime.workers.process import run_command
from tests.support import PATIENCE, is_alive, until


def shell(script, stdin=b"", **options):
    return run_command(["sh", "-c", script], stdin, **{"timeout": PATIENCE, "max_output": 1 << 22, **options})


def test_input_and_output_larger_than_a_pipe_do_not_deadlock():
    data = bytes(range(256)) * 8000
    outcome = shell("cat", data)
    assert (outcome.stdout, outcome.problem) == (data, None)


def test_cns_is_found_where_it_is_installed_but_the_users_path_comes_first(tmp_path, monkeypatch):
    def run():
        return run_command(["cns", "--version"], b"", timeout=PATIENCE, max_output=1000)

    monkeypatch.setenv("PATH", str(tmp_path))
    assert run().problem is None
    (tmp_path / "cns").write_text("#!/bin/sh\necho mine\n")
    (tmp_path / "cns").chmod(0o700)
    assert run().stdout == b"mine\n"


def test_a_command_need_not_read_its_input():
    outcome = shell("echo done", b"x" * (1 << 21))
    assert (outcome.stdout, outcome.problem) == (b"done\n", None)


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        ("echo jammed >&2; exit 7", "sh exited with status 7: jammed"),
        ("kill -9 $$", "sh was killed by signal 9"),
        ("yes", "sh wrote too much (limit max_packet_bytes = 4194304)"),
    ],
)
def test_a_failure_is_described(script, reason):
    assert shell(script).reason == reason


def test_only_the_end_of_standard_error_is_kept():
    stderr = shell("seq 100000 >&2; exit 1").stderr
    assert stderr.endswith("99999\n100000") and len(stderr) <= 3000


def test_a_missing_program_or_directory_is_named(tmp_path):
    assert (
        "no-such-thing could not be run"
        in run_command(["no-such-thing"], b"", timeout=1, max_output=9).reason
    )
    assert f"{tmp_path}/gone" in shell("true", directory=f"{tmp_path}/gone").reason


@pytest.mark.parametrize("script", ["sleep 600", "exec sleep 600 <&- >&- 2>&-", "yes >&2"])
def test_the_time_limit_holds(script):
    assert shell(script, timeout=0.2).problem == "sh timed out after 0.2 s"


def test_cancelling_ends_what_the_command_started_too(tmp_path):
    pid = tmp_path / "pid"
    script = "trap '' TERM; sleep 600 & echo $! > new; mv new pid; wait"
    assert shell(script, directory=str(tmp_path), cancel=pid.exists).cancelled
    until(lambda: not is_alive(int(pid.read_text())))


def test_a_child_that_holds_the_pipes_does_not_delay_the_answer(tmp_path):
    script = 'while [ ! -e go ] && [ -d "$PWD" ]; do sleep 0.05; done & echo $!'
    outcome = shell(script, directory=str(tmp_path))
    (tmp_path / "go").touch()
    assert outcome.problem is None
    until(lambda: not is_alive(int(outcome.stdout)))
