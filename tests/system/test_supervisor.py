"""The supervisor starts, restarts and stops real processes, and leaves none behind."""

import os
import re
import signal
import socket
import subprocess

import psutil
import pytest

from cns_bridge.runtime import roster
from tests.support import CNS, PATIENCE, free_port, is_alive, until


def all_running(bus):
    return all(state.state == "running" for state in roster.states(bus.home))


def supervisor_in_foreground(bus, **options):
    supervisor = bus.spawn(CNS, "up", "--quiet", **options)
    until(lambda: all_running(bus))
    return supervisor, [child.pid for child in psutil.Process(supervisor.pid).children(recursive=True)]


def test_up_makes_a_home_refuses_second_copies_and_down_ends_everything(bus, tmp_path):
    home = ("--home", tmp_path / "new")
    try:
        started = bus.json("up", "--detach", *home, timeout=3 * PATIENCE)["services"]
        assert [(one["name"], one["state"]) for one in started] == [
            (name, "running") for name in roster.SERVICE_CLASSES
        ]
        supervisor = bus.json("status", *home)["supervisor_pid"]
        for second in (["up", "--detach"], ["up"]):
            assert f"(pid {supervisor})" in bus.cns(*second, *home, code=1).stderr
        assert "already running" in bus.cns("run", "transport", *home, code=1).stderr
        assert bus.json("status", *home)["services"] == started
    finally:
        stopped = bus.json("down", *home)["stopped"]
    assert stopped == [roster.SUPERVISOR, *roster.SERVICE_CLASSES]
    assert not any(map(is_alive, [supervisor, *(one["pid"] for one in started)]))
    assert bus.json("down", *home) == {"stopped": []}


def test_a_killed_service_is_restarted_and_one_that_cannot_start_is_retried_ever_more_slowly(bus):
    supervisor_in_foreground(bus)
    before = {state.name: state.pid for state in roster.states(bus.home)}
    key = bus.home.journal_key.path
    away = key.rename(bus.path / "away")
    os.kill(before["transport"], signal.SIGKILL)

    def delays():
        log = (bus.home.logs / "supervisor.log").read_text()
        return [float(delay) for delay in re.findall(r"transport ended .* restarting in (\S+) s", log)]

    until(lambda: len(delays()) >= 3)
    assert key.name in bus.cns("logs", "transport").stdout
    away.rename(key)
    until(lambda: all_running(bus))
    assert max(delays()) > min(delays())
    assert [state.name for state in roster.states(bus.home) if state.pid != before[state.name]] == [
        "transport"
    ]
    assert bus.connect("scout").ask("transport", timeout=PATIENCE).header.origin_id == "transport"


@pytest.mark.parametrize("stop", ["SIGTERM", "Ctrl-C"])
def test_a_signal_stops_every_service_cleanly(bus, stop):
    supervisor, children = supervisor_in_foreground(bus, stderr=subprocess.PIPE, start_new_session=True)
    if stop == "SIGTERM":
        supervisor.terminate()
    else:
        os.killpg(supervisor.pid, signal.SIGINT)
    assert supervisor.communicate(timeout=PATIENCE)[1] == b""
    assert supervisor.returncode == 0
    until(lambda: not any(map(is_alive, children)))
    for name in (roster.SUPERVISOR, *roster.SERVICE_CLASSES):
        assert (bus.home.logs / f"{name}.log").read_text().endswith(f"{name}: stopped\n")


def test_a_killed_supervisor_leaves_no_orphan_and_the_bus_starts_again(bus):
    bus.configure('[agents.slow]\nrun = ["sleep", "600"]')
    supervisor, _ = supervisor_in_foreground(bus)
    bus.connect("scout").send(destination_id="slow")
    poller = psutil.Process(roster.state_of(bus.home, "poller").pid)
    until(lambda: any(child.name() == "sleep" for child in poller.children()))
    family = [child.pid for child in psutil.Process(supervisor.pid).children(recursive=True)]
    supervisor.kill()
    until(lambda: not any(map(is_alive, family)))
    assert {state.state for state in roster.states(bus.home)} == {"stopped"}
    assert all_running(bus.up())


def test_up_names_a_metrics_port_in_use_and_starts_the_others(bus):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        bus.configure(f"[metrics.ports]\npoller = {port}")
        error = bus.cns("up", "--detach", code=1, timeout=3 * PATIENCE).stderr
    assert f"port {port}" in error and "[metrics.ports]" in error
    until(lambda: all_running(bus))  # the supervisor gets there first, and `up` still succeeds, once
    bus.up()
    assert "already running" in bus.cns("up", "--detach", code=1).stderr


def damage_the_middle(path):
    """Leaves the first page, so that the file opens."""
    content = path.read_bytes()
    page = int.from_bytes(content[16:18])
    path.write_bytes(content[:page] + b"\xff" * (len(content) - page))
    return content


def test_up_names_each_damaged_file_runs_the_rest_and_starts_what_is_missing_once_it_is_mended(bus):
    bus.up().cns("reflex", "teach", "halt", "stop the engine", "--reply", "stopped")
    bus.cns("down")
    files = {"pincher": "reflexes", "escalator": "escalator", "guardian": "memory"}
    paths = {name: bus.home.state / name / f"{stem}.sqlite" for name, stem in files.items()}
    sound = {path: damage_the_middle(path) for path in paths.values()}
    error = bus.cns("up", "--detach", code=1, timeout=3 * PATIENCE).stderr
    status, doctor = bus.cns("status").stdout, bus.cns("doctor", code=1).stdout
    for name, path in paths.items():
        assert f"{name} did not start: {path} is damaged" in error
        assert f"{name}: {path} is damaged" in status
        assert re.search(rf"{name} is \w+ \({re.escape(str(path))} is damaged", doctor)
    others = {state.name: state.pid for state in roster.states(bus.home) if state.name not in paths}
    assert bus.connect("scout").ask("transport", timeout=PATIENCE).sender == "transport"
    bus.cns("reload")
    for path, content in sound.items():
        (mended := path.with_suffix(".mended")).write_bytes(content)
        mended.replace(path)
    assert all_running(bus.up())
    assert others.items() <= {state.name: state.pid for state in roster.states(bus.home)}.items()


def test_in_the_foreground_up_names_the_file_and_runs_the_rest(bus, tmp_path):
    path = bus.home.state_of("nmi") / "claw.sqlite"
    path.write_bytes(b"no database" * 100)
    with (tmp_path / "said").open("w") as said:
        supervisor = bus.spawn(CNS, "up", "--quiet", stderr=said)
    until(lambda: f"nmi cannot run: {path} is damaged" in (tmp_path / "said").read_text())
    until(lambda: all(one.state == "running" for one in roster.states(bus.home) if one.name != "nmi"))
    assert supervisor.poll() is None


def test_up_starts_what_is_missing_beside_a_service_that_runs_alone_and_takes_that_over_when_it_ends(routing):
    alone = routing.running["transport"].pid
    assert all_running(routing.up())
    assert roster.state_of(routing.home, "transport").pid == alone
    routing.stop("transport")
    until(lambda: all_running(routing))
    assert routing.connect("scout").ask("transport", timeout=PATIENCE).sender == "transport"


def test_up_starts_a_service_that_was_configured_after_the_start(bus):
    pytest.importorskip("wyoming")
    bus.up()
    bus.configure(f"[wyoming]\nport = {free_port()}")
    assert roster.state_of(bus.up().home, "wyoming").state == "running"


def test_up_is_refused_when_all_run_alone_and_down_stops_them(bus):
    bus.start(*roster.SERVICE_CLASSES)
    assert "transport is already running" in bus.cns("up", "--detach", code=1).stderr
    assert bus.json("down") == {"stopped": list(roster.SERVICE_CLASSES)}
    assert bus.running["transport"].wait(PATIENCE) == 0
