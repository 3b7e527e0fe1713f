import json

import pytest

from cns_bridge import connect
from cns_bridge.bus.fs.records import RecordFormat
from cns_bridge.errors import HomeError, VersionError

THIRD = RecordFormat(lambda old: {"feet": old["depth"]}, lambda old: {"fathoms": old["feet"] / 6})


@pytest.mark.parametrize(
    "stored",
    [{"depth": 12}, {"version": 1, "depth": 12}, {"version": 2, "feet": 12}, {"version": 3, "fathoms": 2}],
)
def test_every_version_is_read_as_the_last_and_written_as_that(tmp_path, stored):
    path = tmp_path / "sounding.json"
    path.write_text(json.dumps(stored))
    THIRD.write(path, THIRD.read(path))
    assert json.loads(path.read_text()) == {"version": 3, "fathoms": 2}


@pytest.mark.parametrize("version", [4, 0, "1", None, True])
def test_an_unknown_version_names_the_file(version):
    with pytest.raises(VersionError, match=r"^sounding\.json cannot be read: its version is"):
        THIRD.loads(json.dumps({"version": version}), "sounding.json")


@pytest.mark.parametrize("data", [b"", b"[]", b"\xff", b"[" * 100_000], ids=len)
def test_damage_is_a_value_error(data):
    with pytest.raises(ValueError):
        THIRD.loads(data, "sounding.json")


UNREADABLE_POOLS = ['{"version": 2, "member_of": ["crew"]}', '{"pools": ["cr', '{"pools": "crew"}']


@pytest.mark.parametrize("content", UNREADABLE_POOLS)
def test_pools_that_cannot_be_read_are_neither_none_nor_written_over(routing, content):
    routing.cns("pool", "add", "crew", "ann")
    file = routing.path / "registry/ann.pools"
    member = connect("ann", routing.path, pool="crew")
    file.write_text(content)
    for words in (("pool", "list"), ("pool", "add", "galley", "ann"), ("pool", "remove", "crew", "ann")):
        assert str(file) in routing.cns(*words, code=1).stderr
    assert str(file) in routing.cns("doctor", "--json", code=1).stdout
    assert file.read_text() == content and not routing.home.registry.has("galley")
    with routing.connect("bob") as bob:
        bob.send(message="mail still moves", destination_id="bob")
        assert bob.receive(timeout=60).text == "mail still moves"
        bob.send(message="a task", destination_id="crew")
    with member:
        with pytest.raises(HomeError, match=r"ann\.pools"):
            member.receive(timeout=60)
        file.unlink()
        routing.cns("pool", "add", "crew", "ann")
        assert member.receive(timeout=60).text == "a task"
