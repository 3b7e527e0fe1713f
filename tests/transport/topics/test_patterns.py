"""Topics and patterns, against a regular expression as the oracle."""

import re
from itertools import product

import pytest

from cns_bridge.errors import PacketError
from cns_bridge.protocol.topics import PatternTree, breadth, check_pattern, check_topic, matches, overlap

TOPICS = [".".join(words) for size in range(1, 5) for words in product("abc", repeat=size)]
PATTERNS = [
    ".".join((*words, last))
    for size in range(3)
    for words in product("ab*", repeat=size)
    for last in ("a", "b", "*", "**")
]


def matched(pattern):
    expression = r"\.".join({"*": r"\w+", "**": ".+"}.get(word, word) for word in pattern.split("."))
    return {topic for topic in TOPICS if re.fullmatch(expression, topic)}


def test_matching_covering_and_overlap():
    sets = {pattern: matched(pattern) for pattern in PATTERNS}
    for first in PATTERNS:
        assert {topic for topic in TOPICS if matches(first, topic)} == sets[first]
        for second in PATTERNS:
            shared = overlap(first, second)
            assert matches(first, second) == (sets[second] <= sets[first])
            assert (sets[shared] if shared else set()) == sets[first] & sets[second]


def test_the_tree_gives_each_owner_its_most_specific_pattern():
    tree = PatternTree()
    for pattern in PATTERNS:
        tree.add(pattern, "all", pattern)
        tree.add(pattern, pattern, pattern)
    for pattern in PATTERNS[1::2]:
        tree.remove(pattern, pattern)
    for topic in TOPICS:
        fitting = [pattern for pattern in PATTERNS if matches(pattern, topic)]
        kept = {pattern: pattern for pattern in fitting if pattern in PATTERNS[::2]}
        assert tree.match(topic) == {"all": min(fitting, key=breadth), **kept}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "give words"),
        (None, "give words"),
        ("Bøat.depth", "'Bøat'"),
        ("boat..depth", "empty"),
        ("boat.", "empty"),
        ("../x", "empty"),
        ("boat/depth", "'boat/depth'"),
        ("boat\n", "only the letters"),
        ("boat.**.depth", "must come last"),
        ("boat.de*", "whole words"),
        ("a" * 256, "255 characters"),
        ("a." * 32 + "a", "32 words"),
    ],
)
@pytest.mark.parametrize("check", [check_topic, check_pattern])
def test_what_is_illegal_is_refused_with_the_cause(check, text, cause):
    with pytest.raises(PacketError, match=cause):
        check(text)


def test_a_pattern_is_no_topic():
    assert check_pattern("boat.*") == "boat.*"
    with pytest.raises(PacketError, match="name one topic"):
        check_topic("boat.*")
