"""JSON values for Hypothesis, and the standard library's recipe that the Cython code must match."""

import base64
import hmac
import json

from hypothesis import strategies as st

# Unlike the default alphabet, this has lone surrogates.
texts = st.text(st.characters(exclude_categories=()) | st.sampled_from('"\\/\b\n\x00\x7f\ud800\udc00'))
numbers = st.integers() | st.integers(-(10**30), 10**30) | st.floats(allow_nan=False, allow_infinity=False)
values = st.recursive(
    st.none() | st.booleans() | numbers | texts,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(texts, inner, max_size=4),
    max_leaves=10,
)


def plain_canonical(value):
    return json.dumps(value, sort_keys=True, separators=(",", ":")).encode()


def plain_mac(secret, text):
    return base64.b64encode(hmac.digest(secret.encode(), text, "sha256")).decode()


def nested(depth):
    value = []
    for _ in range(depth - 1):
        value = [value]
    return value
