"""What a broker will not take, what expires, and a broker with more retained values than the bus has room for."""

import time

import pytest

from cns_bridge.bus.dead.replay import dead_letters
from tests.integrations.mqtt.mosquitto import Device, Mosquitto, configure_bridge, start_bridge
from tests.nmi.rig import heard
from tests.proxy import Proxy
from tests.support import until


def bridged(bus, *broker_settings, settings=""):
    broker = Mosquitto(bus, *broker_settings)
    configure_bridge(bus, broker.port, publish=["out.*"], settings=settings)
    start_bridge(bus)
    return broker


def reasons(bus):
    return [found.letter.reason for found in dead_letters(bus.home)]


@pytest.mark.parametrize(
    ("limit", "topic", "cause"),
    [
        ("max_packet_size 1000", "out.big", "more than the 1,000 that the broker takes"),
        ("message_size_limit 1000", "out.big", "Packet too large"),
        ("acl_file {acl}", "out.secret", "Not authorized"),
        ("", "out.odd", "the connection ended each time"),
    ],
)
def test_a_refused_publication_is_a_dead_letter_and_the_rest_goes_on(routing, tmp_path, limit, topic, cause):
    (acl := tmp_path / "acl").write_text("topic readwrite out/lamp\n")
    broker = bridged(routing, limit.format(acl=acl), settings='names = { "out.odd" = "out/\\u0001" }')
    ann = routing.connect("ann")
    with Device(broker, "out/lamp") as lamp:
        ann.publish(topic, "x" * 2000)
        for number in range(30):
            ann.publish("out.lamp", str(number))
        assert [int(lamp.heard().payload) for _ in range(30)] == list(range(30))
    (reason,) = until(lambda: reasons(routing))
    assert cause in reason


def test_the_largest_packet_that_the_broker_takes_goes(routing):
    broker, ann = bridged(routing, "max_packet_size 200"), routing.connect("ann")
    with Device(broker, "out/#") as lamp:
        for size in range(140, 160):
            ann.publish("out.a", "x" * size)
        ann.publish("out.a", "end")
        sizes = [len(payload) for payload in iter(lambda: lamp.heard().payload, b"end")]
    assert sizes == list(range(140, 140 + len(sizes)))
    assert reasons(routing)[0].endswith("its 201 bytes are more than the 200 that the broker takes")


@pytest.mark.parametrize("limit", ["retain_available false", "max_qos 0"])
def test_it_keeps_to_what_the_broker_offers(routing, limit):
    broker, ann = bridged(routing, limit), routing.connect("ann")
    with Device(broker, "out/#") as lamp:
        ann.publish("out.lamp", "ON", retain=True)
        ann.publish("out.lamp", "OFF")
        assert [lamp.heard().payload, lamp.heard().payload] == [b"ON", b"OFF"]
    until(lambda: routing.metric("mqtt", 'cns_mqtt_messages_total{outcome="sent"}') == 2)
    assert not reasons(routing)


def test_a_ttl_crosses_in_both_directions(routing):
    bus, broker = routing, Mosquitto(routing)
    configure_bridge(bus, broker.port, ["in/#"], ["out.*"])
    start_bridge(bus)
    ann = bus.connect("ann")
    with Device(broker, "out/#") as lamp:
        ann.publish("out.lamp", "ON", ttl=600)
        assert 400 < lamp.heard().properties.MessageExpiryInterval <= 600
        ann.publish("out.lamp", "ON", ttl=2, retain=True)
        ann.publish("out.mode", "eco", retain=True)
        until(lambda: lamp.heard().payload == b"eco")
    time.sleep(3.1)  # the ttl, which the broker counts in whole seconds
    with Device(broker, "out/lamp", "out/mode") as latecomer:
        assert latecomer.heard().topic == "out/mode"

    ann.subscribe("mqtt.**")
    broker.publish("in/a", b"1", "-V", 5, "-D", "publish", "message-expiry-interval", 600)
    said = heard(ann).body.data["cns/v1"]
    assert 400 < said["ttl"] - said["age"] <= 600.001


def test_a_long_replay_ends_no_connection_and_is_not_repeated(routing):
    bus, broker = routing, Mosquitto(routing)
    bus.configure("[transport]\nmax_retained_topics = 50")
    bus.cns("reload")
    with Device(broker, "out/#") as device, Proxy(broker.port, down=4000) as line:
        for number in range(200):
            device.publish(f"in/{number}", "x" * 20, retain=True)
        configure_bridge(bus, line.port, ["in/#"], ["out.*"])
        ann = bus.connect("ann")
        ann.subscribe("mqtt.**")
        bus.start("mqtt")
        first = heard(ann)
        line.stall("down")
        ann.publish("out.lamp", "ON")
        assert device.heard().payload == b"ON"
        line.flow()
        assert len({first.topic, *(heard(ann).topic for _ in range(199))}) == 200
        assert (line.connections, reasons(bus)) == (1, [])

        line.rates["down"] = None
        line.cut()
        until(lambda: line.connections == 2)
        device.publish("in/last", "new")
        assert heard(ann).topic == "mqtt.in.last"
        device.publish("in/last", "newer")
        assert heard(ann).text == "newer"
