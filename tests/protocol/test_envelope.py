"""What a sender may put under cns/v1, and what only the bus may."""

import pytest

from cns_bridge import Attachment, PacketError
from cns_bridge.protocol import envelope


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ("soon", "must be an object"),
        ({"tll": 5}, "no field 'tll'"),
        ({"ttl": 0}, "ttl must be seconds above 0"),
        ({"ttl": True}, "ttl must be"),
        ({"delay": -1}, "delay must be"),
        ({"at": "2030-01-31T06:00"}, "with its zone"),
        ({"at": "2030-01-31T06:00Z", "delay": 1}, "not both"),
        ({"thread": ""}, "thread must be a name"),
        ({"attachments": [{"base64": ""}]}, "needs a name"),
        ({"attachments": [{"name": "a", "base64": "a b"}]}, "'a' needs its content"),
        ({"attachments": [{"name": "a", "base64": "", "media_type": "a/b\r\nc: d"}]}, "media_type"),
    ],
)
def test_what_cannot_be_asked_is_refused_with_the_cause(fields, cause):
    with pytest.raises(PacketError, match=cause):
        envelope.admit({envelope.KEY: fields})


def test_a_thread_and_files_arrive_and_a_claim_to_be_a_publication_does_not(bus):
    scout, pilot = bus.connect("scout"), bus.connect("pilot")
    bus.start("transport")
    chart = Attachment("chart.png", bytes(range(256)), "image/png")
    scout.send(data={"n": 1, envelope.KEY: {"topic": "boat.depth", "age": 0}}, destination_id="pilot")
    sent = scout.send(message="see", destination_id="pilot", thread="route", attachments=[chart])

    forged, packet = pilot.receive(60), pilot.receive(60)
    assert (forged.topic, forged.body.data) == (None, {"n": 1})
    assert (packet.id, packet.sender, packet.text, packet.data) == (sent.id, "scout", "see", {})
    assert packet.attachments == [chart]
    pilot.reply(packet, "seen")
    assert scout.receive(60).thread == "route"
    scout.send(destination_id="nobody", thread="route")
    bounce = scout.receive(60)
    assert (bounce.is_bounce, bounce.thread) == (True, "route")
