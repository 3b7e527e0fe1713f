"""Habits of people and models that the tolerant reader sees through."""

import pytest

from cns_bridge import PacketError
from cns_bridge.protocol.loose import read_file, read_value


def test_json_in_a_code_fence_is_json():
    found = read_file(b'```json\r\n{"from": "scout", "text": "hello"}\r\n```\r\n', "a.json")
    assert (found.sender, found.prose) == ("scout", "hello")


def test_a_fence_does_not_shift_the_line_of_an_error():
    with pytest.raises(PacketError, match="line 3, column 6"):
        read_file(b'```json\n{\n"a": ?}\n```', "a.json")


def test_a_non_finite_number_is_located():
    with pytest.raises(PacketError, match=r"non-finite.*line 2"):
        read_file(b'{\n"a": NaN}', "a.json")


@pytest.mark.parametrize("typed", ["@pilot", "Pilot.", "Pilot (on deck)", "\uff50ilot"])
def test_a_decorated_recipient_names_the_agent(typed):
    found = read_value({"to": typed})
    assert (found.addressee, found.recipient) == ("pilot", typed)


@pytest.mark.parametrize("digits", ["20260314093000", "202603140930"])
def test_a_compact_date_is_not_taken_for_an_epoch(digits):
    assert read_value({"time": digits}).time.startswith("2026")
