"""Whose session the broker keeps, and the ids of what comes through it."""

import struct

from cns_bridge import Agent
from cns_bridge.integrations.mqtt.identity import take_identity
from cns_bridge.integrations.mqtt.session import Session, digest
from tests.integrations.mqtt.mosquitto import Mosquitto, configure_bridge, start_bridge
from tests.nmi.rig import heard
from tests.support import Bus


def test_a_restored_copy_takes_nothing_from_its_original(bus, tmp_path):
    broker = Mosquitto(bus)
    configure_bridge(bus, broker.port, ["leak"])
    start_bridge(bus.start("transport"))
    watch = bus.connect("watch")
    watch.subscribe("mqtt.leak")
    bus.connect("human").backup(tmp_path / "file")
    bus.stop("mqtt")
    broker.publish("leak", b"held for the original")

    Agent.restore(tmp_path / "file", tmp_path / "copy")
    with Bus(tmp_path / "copy") as copy:
        start_bridge(copy.start("transport"))
        start_bridge(bus)
        broker.publish("leak", b"for both")
        assert heard(copy.connect("watch")).text == "for both"
        assert [heard(watch).text, heard(watch).text] == ["held for the original", "for both"]
        copy.kill("mqtt")
        broker.publish("leak", b"held for the copy")
        start_bridge(copy)
        assert "held for the copy" in (heard(copy.connect("watch")).text for _ in range(2))


def test_each_copy_has_a_name_of_its_own(bus, tmp_path):
    names = {take_identity(bus.home, "key", ["a"]).identifier}
    bus.connect("human").backup(tmp_path / "file")
    for place in ("one", "two"):
        Agent.restore(tmp_path / "file", tmp_path / place)
        with Bus(tmp_path / place) as copy:
            names.add(take_identity(copy.home, "key", ["a"]).identifier)
    assert len(names) == 3


def test_ids_sort_by_time_and_a_session_of_version_1_goes_on(tmp_path):
    content = digest(b"wet")
    head = struct.pack("<I8s8sdd", 1, digest(b"name"), bytes(8), 0.0, 5.0)
    (tmp_path / "session").write_bytes(head + struct.pack("<8s8sd", content, b"the seed", 6.0) * 9)
    session = Session(tmp_path / "session", "name")
    session.resume(7.0, was_kept=True)
    first = session.packet_id(3, content, 7.0, is_again=True)
    session.close()

    session = Session(tmp_path / "session", "name")
    assert session.kept_since == 5.0 and "-8000-8000-" in first
    assert session.packet_id(3, content, 8.0, is_again=True) == first
    assert session.packet_id(3, content, 9.0, is_again=False) != first
    session.close()
