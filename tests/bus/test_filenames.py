import copy
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cns_bridge.bus.mailbox import filenames
from cns_bridge.bus.mailbox.backlog import Backlog
from cns_bridge.bus.mailbox.filenames import Stem
from cns_bridge.protocol.limits import CEILINGS

STEM = (
    r"[0-3]-[0-9a-f]{16}-[0-9a-f]{8}-[0-9a-f]{8}(?:-r[0-9a-f]{8})?(?:-w([0-9a-f]{1,8}))?"
    r"(?:-a[0-9]{1,6})?(?:-d([0-9]{1,2}))?"
)
HIDDEN = (
    ".5d41402a-3-{}.stage",
    ".5d41402a9f86d081-0123456789ab-{}.claim",
    ".b18841c0a5e3f7b20-{}.later",
    ".{}.expired",
    "{}.uscp.json",
)
stems = st.from_regex(STEM, fullmatch=True)


@given(stems, st.integers(0, 70), st.integers(0, 2), st.text("-rwad09afgé", max_size=3))
def test_only_a_name_of_the_documented_form_has_a_stem(stem, at, removed, inserted):
    name = stem + filenames.EXTENSION
    assert Stem.of_file(name) == stem and Stem(stem).file == name
    changed = name[:at] + inserted + name[at + removed :]
    found = re.fullmatch(rf"({STEM})\.uscp\.json", changed)
    assert Stem.of_file(changed) == (found and found[1])


@given(stems)
def test_the_wait_and_the_deaths_are_read_from_a_stem(text):
    waited, deaths = re.fullmatch(STEM, text).groups("0")
    stem = Stem(text)
    assert (stem.deaths, stem.stamp) == (int(deaths), int(text[2:18], 16))
    seen = stem.stamp / 1e9 - int(waited, 16) / 1e3
    assert stem.first_seen == (None if waited == "ffffffff" else seen)


def test_each_field_has_its_place():
    text = "1-18841c0a5e3f7b7e-3610a686-000005dc-re8b7be43-w1f4-a1-d2"
    stem = Stem.new("high", 0x18841C0A5E3F7B20, "hello", "a", 500, 1.5, True).but(failures=1, deaths=2)
    assert stem == text
    for one in (stem, Stem(text), copy.deepcopy(stem)):
        assert (one.urgency, one.sender, one.answers, one.ttl) == (1, "3610a686", "e8b7be43", 1.5)
        assert (one.waited_ms, one.failures, one.deaths, one.is_latest) == (500, 1, 2, True)
    assert stem.after_failure() == text.replace("-a1-d2", "-a2")
    assert stem.after_failure().key == stem.key != stem.made_unique().key


@given(stems, st.sampled_from(HIDDEN))
def test_a_stem_is_found_within_a_hidden_name(stem, form):
    assert filenames.stem_within(form.format(stem)) == stem


@pytest.mark.parametrize("life", [0, 0.25, 268435, 268436, 10 * 366 * 86400])
def test_a_name_holds_any_life(life):
    assert filenames.make_stem(None, 0).deadline == float("inf")
    assert Stem(Stem.new("normal", 0, "", None, ttl=life)).deadline == life


def test_a_listing_that_stalled_puts_off_the_next_for_seconds_at_most():
    backlog = Backlog(filenames.is_mail, CEILINGS)
    backlog.scan_cost = 60.0
    assert backlog.poll_interval(backlog.last_active) == 3.0
