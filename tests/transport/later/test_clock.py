"""Stops, sleeps and steps of the wall clock. libfaketime steps it for real processes."""

import os
import signal
import subprocess
import time

import pytest

from cns_bridge.bus.fs.folder import write_file
from cns_bridge.transport.upkeep.pruning import Request
from tests.support import PATIENCE, need, until
from tests.transport.later.passing import let_pass

SETTINGS = """
[pincher]
max_age = {max_age}
[actions.stop]
run = ["sh", "-c", "echo ran >> {runs}"]
"""


@pytest.fixture
def set_clock(bus, tmp_path):
    """Sets the wall clock of every process that the bus starts, in seconds from the true time."""
    need("faketime")
    file = tmp_path / "faketime"

    def set_clock(offset):
        (tmp_path / "new").write_text(f"{offset:+}")
        os.replace(tmp_path / "new", file)

    set_clock(0)
    library = subprocess.check_output(["faketime", "-m", "now", "printenv", "LD_PRELOAD"], text=True).strip()
    bus.env |= {
        "LD_PRELOAD": library,
        "FAKETIME_TIMESTAMP_FILE": str(file),
        "FAKETIME_NO_CACHE": "1",
        "FAKETIME_DONT_FAKE_MONOTONIC": "1",
        "NO_FAKE_STAT": "1",
    }
    return set_clock


def reflex_bus(bus, tmp_path, max_age):
    bus.configure(SETTINGS.format(max_age=max_age, runs=tmp_path / "runs"))
    bus.start("transport", "pincher", "nmi")
    bus.cns("reflex", "teach", "stop", "stop the engine", "--action", "stop")
    return bus.connect("human")


def pruned(bus, before):
    """Not by the command, whose `time.sleep` libfaketime 0.9.10 refuses. `before` is on the set clock."""
    return until(Request(bus.home, before).outcome).packets


def stimulus(human):
    return human.send("sense", message="stop the engine", destination_id="pincher")


def test_a_stimulus_that_waited_out_a_stop_never_acts_though_the_clock_is_set_back(bus, set_clock, tmp_path):
    human = reflex_bus(bus, tmp_path, 1)
    for turn, (service, offset) in enumerate([("transport", 0), ("transport", -3600), ("pincher", -7200)], 1):
        bus.running[service].send_signal(signal.SIGSTOP)
        stimulus(human)
        time.sleep(1.3)
        set_clock(offset)
        bus.running[service].send_signal(signal.SIGCONT)
        assert "maximum age" in human.receive(PATIENCE).data["reason"]
        assert bus.metric("pincher", 'cns_stimuli_total{outcome="fired"}') == 0, turn
    bus.running["nmi"].send_signal(signal.SIGSTOP)
    while not list(bus.record("nmi").inbox.glob("*.json")):  # on a slow machine, it may be stale already
        stimulus(human)
        until(lambda: human.receive() or list(bus.record("nmi").inbox.glob("*.json")))
    time.sleep(1.3)
    set_clock(-10800)
    bus.running["nmi"].send_signal(signal.SIGCONT)
    assert "expired" in human.receive(PATIENCE).data["reason"]
    assert not (tmp_path / "runs").exists()


def test_a_fresh_stimulus_acts_after_a_step_either_way(bus, set_clock, tmp_path):
    human = reflex_bus(bus, tmp_path, PATIENCE)
    for offset in (-3600, 86400):
        set_clock(offset)
        if offset > 0:  # a busy transport that meets both at once must take the stimulus for the earlier
            until(lambda: bus.home.clock.setting().ahead < 0)
            human.tell("human", "the transport has looked since")
            assert human.receive(PATIENCE)
        stimulus(human)
        assert human.receive(PATIENCE).data["fulfillment_status"] == "Success"


def test_order_spans_and_pruning_survive_steps_and_restarts(bus, set_clock):
    bob = bus.connect("bob")
    for word, offset in (("a", 0), ("b", -3600)):  # these meet in the outbox
        set_clock(offset)
        bus.cns("send", "bob", word, "--ttl", "1d")
    bus.start("transport")
    bus.cns("send", "bob", "tomorrow", "--delay", "1d")
    for count, (word, offset) in enumerate((("c", 40 * 86400), ("d", -7200), ("e", -10800)), 3):
        if word == "e":
            bus.kill("transport")
        set_clock(offset)
        bus.having("transport").cns("send", "bob", word)
        until(lambda count=count: len(bob.reader.waiting()) == count)
        if word == "c":
            assert pruned(bus, time.time() + offset - 30 * 86400) == 0
    assert [packet.text for packet in bob.poll()] == list("abcde")
    assert pruned(bus, time.time() + offset) == 5


def test_order_survives_a_reboot_into_the_past(post, monkeypatch):
    ann, clock = post.bus.connect("ann"), post.bus.home.clock
    ann.send(message="first", destination_id="bob")
    post.drain()
    post.stop()
    write_file(clock.path, clock.setting()._replace(origin="an earlier boot").to_bytes())
    now = time.time
    monkeypatch.setattr(time, "time", lambda: now() - 86400)
    ann.send(message="second", destination_id="bob")
    post.drain()
    assert post.messages("bob") == ["first", "second"]


def test_an_age_counts_sleep_and_the_way_to_this_bus(post):
    post.step()
    post.bus.connect("ann").send(destination_id="bob")
    post.drain()
    post.stop()
    let_pass(post.bus.home, 1000)
    claim = post.bus.connect("bob").reader.claim()
    assert 1000 <= time.time() - claim.first_seen < 1000 + PATIENCE
    claim.packet.body.data["cns/v1"] = {"age": 500}
    assert 1500 <= time.time() - claim.first_seen < 1500 + PATIENCE
