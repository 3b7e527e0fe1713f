import pytest

from cns_bridge import AgentNameError
from cns_bridge.protocol.names import did_you_mean, legal_name
from cns_bridge.protocol.text import one_line, printable


@pytest.mark.parametrize("name", ["a", "Scout-2", "x.y_z", "console", "a" * 64])
def test_a_legal_name_comes_back_in_lower_case(name):
    assert legal_name(name) == name.lower()


@pytest.mark.parametrize("name", ["", "..", "a/b", "-a", "a.", "a\n", "NUL", "com1.x", "a" * 65, "*", "é"])
def test_an_illegal_name_is_refused(name):
    with pytest.raises(AgentNameError, match="not a legal agent name"):
        legal_name(name)


def test_only_a_near_name_is_suggested():
    assert "'pilot'" in did_you_mean("Pliot", ["scout", "pilot"])
    assert did_you_mean("zzz", ["scout", "pilot"]) == ""


def test_controls_are_spelt_out_and_text_is_kept():
    assert printable("\x1b[2J\x9b\r\u202e\ud800") == r"\x1b[2J\x9b\r\u202e\ud800"
    assert printable("é☂\tone\r\ntwo\n") == "é☂\tone\r\ntwo\n"


def test_one_line_is_short_and_shows_that_it_was_cut():
    assert one_line(" one\n\ttwo ") == "one two"
    assert one_line("x" * 50, 10) == "x" * 9 + "…"
