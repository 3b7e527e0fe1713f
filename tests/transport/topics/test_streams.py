"""publish --lines, and topics that are typed with capitals."""

import subprocess

import pytest

from cns_bridge.errors import BounceError
from tests.nmi.rig import heard
from tests.support import CNS, PATIENCE


def test_each_line_is_published_as_it_comes_and_a_bad_one_does_not_end_the_stream(routing):
    logger = routing.connect("logger")
    logger.subscribe("Boat.*")
    stream = routing.spawn(
        CNS,
        "publish",
        "boat.belowKeel",
        "--lines",
        "--data",
        '{"unit": "m"}',
        stdin=subprocess.PIPE,
        text=False,
    )
    stream.stdin.write(b'\xef\xbb\xbf{"m": 4.2, "cns/v1": {"publish": "other"}}\r\n')
    stream.stdin.flush()
    first = heard(logger)
    assert (first.topic, first.text, first.data) == ("boat.belowkeel", "", {"m": 4.2, "unit": "m"})
    too_long = b"x" * 2 * routing.home.settings.limits.max_packet_bytes
    stream.stdin.write(b"\r\n$SDDPT,4.2\r\n" + too_long + b"\n[1]\n{broken\n\xff\xfe1\nlast")
    stream.stdin.close()
    assert stream.wait(PATIENCE) == 1
    assert [heard(logger).text for _ in range(5)] == ["$SDDPT,4.2", "[1]", "{broken", "", "last"]


def test_capitals_name_the_same_topic_in_settings_verbs_and_files(bus):
    bus.configure('[topics."Boat.Secret"]\nsubscribers = ["ann"]')
    ann, bob = bus.connect("ann"), bus.connect("bob")
    bus.start("transport")
    ann.subscribe("boat.SECRET")
    ann.send(
        data={"cns/v1": {"publish": "BOAT.secret", "retain": True}}, message="x", destination_id="transport"
    )
    assert (heard(ann).topic, ann.last("Boat.Secret").text) == ("boat.secret", "x")
    with pytest.raises(BounceError, match="may not subscribe"):
        bob.last("boat.secret")
