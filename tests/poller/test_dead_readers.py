"""The poller returns a dead reader's claim when no other reader is left to do it."""

import subprocess
import time
from types import SimpleNamespace

from cns_bridge.bus.mailbox import claims
from cns_bridge.bus.mailbox.claims import MAX_DEATHS
from tests.support import PATIENCE, until

HOLDER = """
import cns_bridge, sys, time
with cns_bridge.connect(sys.argv[1]).claim(timeout=None) as packet:
    print(packet.body.message, flush=True)
    time.sleep(600)
"""


def hold(bus, name):
    reader = bus.python(HOLDER, name, stdout=subprocess.PIPE, text=True)
    assert reader.stdout.readline() == "work\n"
    return reader


def waiting(bus, name):
    return list(bus.record(name).inbox.glob("*.uscp.json"))


def test_a_dead_readers_claim_returns_and_a_slow_readers_does_not(bus):
    bus.start("transport", "poller")
    for name in ("dead", "slow"):
        bus.connect("scout").send(message="work", destination_id=bus.record(name).name)
    hold(bus, "slow")
    hold(bus, "dead").kill()
    until(lambda: bus.metric("poller", "cns_claims_returned_total"))
    assert (len(waiting(bus, "dead")), waiting(bus, "slow")) == (1, [])
    assert bus.connect("dead").receive().body.message == "work"


def test_the_fifth_death_makes_a_dead_letter_and_the_sender_is_told(routing):
    scout = routing.connect("scout")
    sent = scout.send(message="work", destination_id=routing.record("pilot").name)
    for _ in range(MAX_DEATHS):
        reader = hold(routing, "pilot")
        reader.kill()
        reader.wait()
    routing.start("poller")
    notice = scout.receive(PATIENCE)
    assert notice.is_bounce and notice.header.origin_id == "poller"
    assert notice.header.correlation_id == sent.header.packet_id
    letter = routing.json("dead", "list")
    assert letter["agent"] == "pilot" and "5 readers died" in letter["reason"]
    assert not list(routing.record("pilot").inbox.iterdir())


def claim_from_before_a_reboot(bus, record):
    """As a reader under another host name and another kernel left it."""
    bus.connect("scout").send(message="work", destination_id=record.name)
    (file,) = until(lambda: waiting(bus, record.name))
    file.rename(file.with_name(f".{'a' * 16}-{'b' * 12}-{file.name.removesuffix('.uscp.json')}.claim"))


def test_a_claim_on_a_local_disk_returns_though_the_host_has_a_new_name(routing):
    for name in ("pilot", "cook"):
        claim_from_before_a_reboot(routing, routing.record(name))
    assert routing.connect("pilot").receive().text == "work"
    assert "cook has claimed packets but no reader" in routing.cns("doctor", code=1).stdout
    routing.start("poller")
    until(lambda: waiting(routing, "cook"))


def test_in_a_folder_that_may_be_exported_only_a_claim_from_before_the_boot_does(
    routing, tmp_path, monkeypatch
):
    record = routing.home.registry.add("rover", inbox=tmp_path / "in", outbox=tmp_path / "out")
    claim_from_before_a_reboot(routing, record)
    with routing.connect("rover") as rover:
        assert rover.receive() is None
        assert "a host of another name claimed them" in routing.cns("doctor", code=1).stdout
    monkeypatch.setattr(claims, "time", SimpleNamespace(**{**vars(time), "time": lambda: time.time() + 1e9}))
    assert routing.connect("rover").receive().text == "work"
