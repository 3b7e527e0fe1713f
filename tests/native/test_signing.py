import pytest
from hypothesis import given
from hypothesis import strategies as st

from cns_bridge._native.signing import Key
from tests.native.values import plain_mac


@given(st.text(max_size=100), st.binary(max_size=300))
def test_the_mac_is_the_standard_librarys(secret, text):
    key = Key(secret)
    assert key.sign(text) == plain_mac(secret, text)
    assert key.verify(text, plain_mac(secret, text))
    assert not key.verify(text + b".", plain_mac(secret, text))


@pytest.mark.parametrize("length", [0, 63, 64, 65, 1000])
def test_secrets_around_the_block_size(length):
    assert Key("k" * length).sign(b"text") == plain_mac("k" * length, b"text")


def test_a_near_miss_does_not_verify():
    good = plain_mac("secret", b"text")
    for bad in ("", good[:-1], good + "=", good.swapcase(), "é" * 44, "\ud800"):
        assert not Key("secret").verify(b"text", bad)
