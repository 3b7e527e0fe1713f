import re

from hypothesis import given
from hypothesis import strategies as st

from cns_bridge.bus.mailbox import filenames

STEM = (
    r"[0-3]-[0-9a-f]{16}-[0-9a-f]{8}-[0-9a-f]{8}(?:-r[0-9a-f]{8})?(?:-w([0-9a-f]{1,8}))?"
    r"(?:-a[0-9]{1,6})?(?:-d([0-9]{1,2}))?"
)
stems = st.from_regex(STEM, fullmatch=True)


@given(stems, st.integers(0, 70), st.integers(0, 2), st.text("-rwad09afgé", max_size=3))
def test_only_a_name_of_the_documented_form_has_a_stem(stem, at, removed, inserted):
    name = stem + filenames.EXTENSION
    assert filenames.stem_of(name) == stem
    changed = name[:at] + inserted + name[at + removed :]
    found = re.fullmatch(rf"({STEM})\.uscp\.json", changed)
    assert filenames.stem_of(changed) == (found and found[1])


@given(stems)
def test_the_wait_and_the_deaths_are_read_from_a_stem(stem):
    waited, deaths = re.fullmatch(STEM, stem).groups("0")
    assert filenames.deaths_of(stem) == int(deaths)
    seen = filenames.stamp_of(stem) / 1e9 - int(waited, 16) / 1e3
    assert filenames.first_seen(stem) == (None if waited == "ffffffff" else seen)
