import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cns_bridge import LimitError, MalformedError, PacketError
from cns_bridge._native import parser
from tests.native.values import values

TOKENS = [*'{}[]",:\\-+.eE01 \n\t\0é', "null", "true", "NaN", "1e999", '"a"', "\\u00e9", "\\ud800", "9" * 19]


def standard(data):
    """By its repr, which tells 1 from 1.0 and 0.0 from -0.0. None if it is not strict JSON."""

    def finite(text):
        if not abs(float(text)) < float("inf"):
            raise ValueError(text)
        return float(text)

    try:
        return repr(
            json.loads(data.decode("utf-8", "surrogatepass"), parse_float=finite, parse_constant=finite)
        )
    except ValueError:
        return None


def ours(data):
    try:
        return repr(parser.loads(data, 64))
    except PacketError:
        return None


@given(values, st.booleans(), st.sampled_from([None, 2, "\t"]))
def test_any_json_gives_the_standard_librarys_value(value, escaped, indent):
    data = json.dumps(value, ensure_ascii=escaped, indent=indent).encode("utf-8", "surrogatepass")
    assert repr(parser.loads(data, 64)) == repr(json.loads(data))


@given(st.binary(max_size=40) | st.lists(st.sampled_from(TOKENS), max_size=8).map("".join).map(str.encode))
def test_any_bytes_are_judged_as_the_standard_library_judges_them(data):
    assert ours(data) == standard(data)


def test_every_one_byte_change_is_judged_as_the_standard_library_judges_it():
    good = b'{"ab":[-10.5e+3,0,true,null],"c":"\\u00e9\\n\xc3\xa9"}'
    for at in range(len(good)):
        assert ours(good[:at]) is None
        for byte in range(256):
            data = good[:at] + bytes([byte]) + good[at + 1 :]
            assert ours(data) == standard(data), data


def test_many_similar_keys_are_not_confused():
    value = {f"k{number}": number for number in range(5000)}
    for _ in range(2):
        assert parser.loads(json.dumps(value).encode(), 1) == value


@pytest.mark.parametrize("text", [b"NaN", b"[Infinity]", b"-Infinity", b"1e999", b"-1e999"])
def test_non_finite_numbers_are_refused(text):
    with pytest.raises(PacketError, match="non-finite"):
        parser.loads(text, 64)


def test_an_error_gives_its_line_and_its_column_in_characters():
    with pytest.raises(MalformedError, match="line 2, column 8"):
        parser.loads('{\n  "é": oops}'.encode(), 64)


def test_nesting_is_bounded():
    assert parser.loads(b"[[]]", 2) == [[]]
    with pytest.raises(LimitError, match="max_nesting = 2"):
        parser.loads(b"[[[]]]", 2)
    with pytest.raises(LimitError):
        parser.loads(b'{"a":[' * 500_000, 10**9)
