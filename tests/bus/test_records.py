import json

import pytest

from cns_bridge.bus.fs.records import RecordFormat
from cns_bridge.errors import VersionError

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


def test_pools_of_an_unknown_version_are_neither_none_nor_written_over(routing):
    routing.cns("pool", "add", "crew", "ann")
    file = routing.path / "registry/ann.pools"
    file.write_text(newer := json.dumps({"version": 2, "member_of": ["crew"]}))
    for words in (("pool", "list"), ("pool", "add", "galley", "ann"), ("pool", "remove", "crew", "ann")):
        assert str(file) in routing.cns(*words, code=1).stderr
    assert file.read_text() == newer
    with routing.connect("bob") as bob:
        bob.send(message="mail still moves", destination_id="bob")
        assert bob.receive(timeout=60).text == "mail still moves"
