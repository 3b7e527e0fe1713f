"""Edits that leave the rest of a settings file as it was."""

import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from cns_bridge.integrations.coding.setup.documents import JsonDocument

_texts = st.text('ab"\\/*,:{}[] é\n', max_size=6)
_values = _texts | st.sampled_from([None, 1, [], {}, [1, {"a": "]"}], {"//": [[], "/*"]}])
_tables = st.dictionaries(_texts, _values, max_size=4)
_few = settings(max_examples=100, suppress_health_check=[HealthCheck.too_slow])


@_few
@given(_tables, _values, st.sampled_from([None, 2, "\t"]), st.booleans())
def test_adding_then_deleting_gives_back_the_very_text(table, value, indent, comments):
    text = json.dumps({"inner": table}, indent=indent)
    document = JsonDocument(text, comments=comments)
    document.add(("inner",), "new", value)
    assert document.value() == {"inner": {**table, "new": value}}
    document.delete(("inner", "new"))
    assert document.text == text


@_few
@given(st.lists(_values, min_size=1, max_size=4), st.data())
def test_any_item_can_go_from_among_comments(items, data):
    gaps = st.sampled_from(["", " ", "\n", ' // a "note", ]\n', "/* , */"])
    spaced = [f"{data.draw(gaps)}{json.dumps(item)}{data.draw(gaps)}" for item in items]
    text = f"[{','.join(spaced)}]"
    document, index = JsonDocument(text, comments=True), data.draw(st.integers(0, len(items) - 1))
    document.delete((index,))
    assert document.value() == items[:index] + items[index + 1 :]
    assert document.text.count("note") == text.count("note")


def test_a_comment_stays_on_its_line():
    document = JsonDocument('{\n    "url": "http://x" // mine\n}\n', comments=True)
    document.add((), "more", [1])
    assert document.text == '{\n    "url": "http://x", // mine\n    "more": [\n        1\n    ]\n}\n'


def test_comments_are_refused_where_the_client_refuses_them():
    with pytest.raises(ValueError, match="line 2"):
        JsonDocument("{\n// mine\n}", comments=False).value()
