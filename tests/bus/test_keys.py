"""A run of quick uses shares one check of a key's file."""

from cns_bridge.bus.home import keys
from tests.support import until


def test_a_new_key_is_accepted_at_once_and_soon_signed_with(tmp_path, monkeypatch):
    key = keys.KeyFile(tmp_path / "ann.key")
    key.write("first")
    assert key.recent() == "first"
    key.write("second")
    until(lambda: key.recent() == "second")
    monkeypatch.setattr(keys, "_CHECK_HOLDS", 3600.0)
    held = keys.KeyFile(key.path)
    assert held.recent() == "second"
    key.write("the third")
    assert list(held.recent_or_accepted()) == ["second", "the third"]
