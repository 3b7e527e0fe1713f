"""A command outlives neither `cns serve` nor the poller, and a packet is not run twice."""

import json
import signal

import pytest

from tests.support import CNS, PATIENCE, is_alive, until

STUCK_ONCE = "cd $0; if [ -e pids ]; then cat; else sleep 600 & echo $$ $! > new; mv new pids; wait; fi"
GATED = "cd $0; tee -a runs; until [ -e go ]; do sleep 0.02; done"


def start(bus, host, script, folder, workers=1):
    run = ["sh", "-c", script, str(folder)]
    if host == "serve":
        return bus.spawn(CNS, "serve", "worker", "--workers", workers, "--", *run)
    if "worker]" not in bus.home.settings_file.read_text():
        bus.configure(f"[agents.worker]\nrun = {json.dumps(run)}\nworkers = {workers}")
    return bus.start("poller").running["poller"]


def delivered(bus, message):
    inbox = bus.record("worker").inbox
    bus.connect("scout").send(message=message, destination_id="worker")
    (path,) = until(lambda: list(inbox.glob("*.uscp.json")))
    return path, path.read_bytes()


@pytest.mark.parametrize("host", ["poller", "serve"])
@pytest.mark.parametrize(("number", "code"), [(signal.SIGKILL, -9), (signal.SIGTERM, 0)])
def test_a_running_command_ends_with_its_host_and_its_packet_is_kept(routing, tmp_path, host, number, code):
    delivered(routing, "work")
    process = start(routing, host, STUCK_ONCE, tmp_path, workers=3)
    until((tmp_path / "pids").exists)
    process.send_signal(number)
    assert process.wait(PATIENCE) == code
    until(lambda: not any(is_alive(int(pid)) for pid in (tmp_path / "pids").read_text().split()))
    start(routing, host, STUCK_ONCE, tmp_path)
    assert routing.connect("scout").receive(PATIENCE).body.message == "work"


def test_a_packet_put_back_is_not_run_again_even_after_a_restart(routing, tmp_path):
    (tmp_path / "go").touch()
    path, data = delivered(routing, "once")
    start(routing, "poller", GATED, tmp_path)
    until(lambda: routing.metric("poller", 'cns_command_runs_total{outcome="done"}'))
    routing.kill("poller")
    path.write_bytes(data)
    start(routing, "poller", GATED, tmp_path)
    until(lambda: routing.metric("poller", 'cns_command_runs_total{outcome="skipped"}'))
    assert (tmp_path / "runs").read_text() == "once"
    assert not list(path.parent.iterdir())


def test_a_copy_put_back_while_the_packet_runs_is_not_run_by_another_worker(routing, tmp_path):
    path, data = delivered(routing, "once")
    path.with_name("copy.uscp.json").write_bytes(data)
    start(routing, "poller", GATED, tmp_path, workers=2)
    until(lambda: len(list(path.parent.glob(".*.claim"))) == 2)
    (tmp_path / "go").touch()
    until(lambda: not list(path.parent.iterdir()))
    assert (tmp_path / "runs").read_text() == "once"


def test_a_damaged_record_of_handled_packets_is_named(bus):
    record = bus.home.state_of("handled") / "worker.sqlite"
    record.write_text("not a database " * 100)
    assert str(record) in bus.cns("serve", "worker", "--", "cat", code=1).stderr
