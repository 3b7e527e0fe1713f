from collections import OrderedDict
from http import HTTPStatus

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cns_bridge import Body, Header, Intent, LimitError, Packet, PacketError, Priority
from cns_bridge._native import canonical
from tests.native.values import nested, plain_canonical, plain_mac, texts, values


def dumps(value):
    return canonical.dumps(value, 64, 8 << 20)


@given(values)
def test_any_value_is_spelt_as_the_standard_library_spells_it(value):
    assert dumps(value) == plain_canonical(value)


@given(texts, texts, st.none() | texts, st.sampled_from(Intent), st.sampled_from(Priority), values)
def test_a_packet_is_signed_by_the_plain_recipe(origin, message, optional, intent, priority, value):
    header = Header(origin, intent=intent, priority=priority, correlation_id=optional)
    body = Body({"value": value}, message, schema=optional)
    packet = Packet(header, body).sign("secret")
    text = plain_canonical({"header": header.to_dict(), "body": body.to_dict()})
    assert packet.signing_payload() == text
    assert packet.signature.value == plain_mac("secret", text)


def test_every_code_point():
    text = "".join(map(chr, range(0x110000)))
    assert canonical.dumps(text, 1, 1 << 24) == plain_canonical(text)


def test_tuples_and_subclasses_are_spelt_as_their_bases():
    value = OrderedDict(z=(1, 2), a=HTTPStatus.OK, m=Priority.HIGH)
    assert dumps(value) == plain_canonical(value)


@pytest.mark.parametrize(
    "value",
    [float("nan"), float("inf"), [-1e999], {1: "a"}, {None: 1}, b"raw", {1}, object(), [10**5000]],
    ids=lambda value: type(value).__name__,
)
def test_what_json_cannot_hold_is_refused(value):
    with pytest.raises(PacketError):
        dumps(value)


def test_the_limits_are_exact():
    assert dumps(nested(64)) == b"[" * 64 + b"]" * 64
    with pytest.raises(LimitError, match="max_nesting = 64"):
        dumps(nested(65))
    assert len(canonical.dumps("a" * 98, 1, 100)) == 100
    with pytest.raises(LimitError, match="max_packet_bytes = 100"):
        canonical.dumps("a" * 99, 1, 100)


def test_no_depth_that_a_caller_allows_overflows_the_stack():
    with pytest.raises(LimitError):
        canonical.dumps(nested(100_000), 10**9, 1 << 30)


def test_circular_data_is_refused():
    data = {}
    data["a"] = data["b"] = [data]
    with pytest.raises(LimitError, match="circular"):
        Packet(Header("scout"), Body(data)).sign("secret")


def test_data_that_doubles_at_each_level_stops_at_the_size_limit():
    value = []
    for _ in range(60):
        value = [value, value]
    with pytest.raises(LimitError, match="max_packet_bytes"):
        dumps(value)
