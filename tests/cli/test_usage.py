"""Help, exit codes and errors."""

import pytest

from cns_bridge.cli.app import COMMANDS


def test_help_lists_every_command(bus):
    listed = [line.split()[0] for line in bus.cns("--help").stdout.splitlines() if line.strip()]
    assert {name for section in COMMANDS.values() for name in section} <= set(listed)


@pytest.mark.parametrize(
    ("arguments", "code", "expected"),
    [
        ("staus", 2, "did you mean 'status'"),
        ("agent lst", 2, "lst"),
        ("ledger search --since soon", 2, "not a time"),
        ("send human x --priority hihg", 2, "high"),
        ("send human x --intent shout", 2, "query"),
        ("send human x --data {oops", 2, "line 1, column 2"),
        ("send human x --data [1]", 2, "JSON object"),
        ("recv --wait nan", 2, "seconds"),
        ("serve echo --timeout nan -- cat", 2, "seconds"),
        ("agent add scout --inbox in", 2, "--outbox"),
        ("tail --once -n 99999999999999999999", 2, "--lines"),
        ("dead replay", 2, "--all"),
        ("send human x --as humn", 1, "did you mean 'human'"),
        ("agent add ../up", 1, "not a legal agent name"),
        ("agent remove human", 1, "cannot be removed"),
        ("serve transport -- cat", 1, "own services"),
        ("serve echo -- no-such-program", 1, "no such program"),
        ("dead show 123", 1, "cns dead list"),
        ("reply 123 x", 1, "cns inbox"),
        ("recv", 3, "--wait"),
        ("ask ledger x --timeout 0.1", 3, "cns up"),
    ],
)
def test_an_error_has_its_code_and_names_the_next_step(bus, arguments, code, expected):
    done = bus.cns(*arguments.split(), code=code)
    assert expected in done.stderr and done.stdout == ""


def test_a_missing_home_is_named_and_not_made(bus, tmp_path):
    missing = tmp_path / "missing"
    assert "cns init" in bus.cns("--home", missing, "send", "human", "x", code=1).stderr
    assert bus.json("down", "--home", missing) == {"stopped": []}
    assert not missing.exists()
    assert "there is no home" in bus.cns("status", "--home", "~no-such-user/home", code=1).stderr


def test_init_makes_a_private_home_and_is_safe_to_repeat(bus, tmp_path):
    home = tmp_path / "new"
    made = bus.json("init", "--home", home, "--durability", "process")
    assert made["embedder"]["kind"] == "hashed"
    assert made == {"home": str(home), "created": True, "durability": "process", "embedder": made["embedder"]}
    key = home / "keys" / "human.key"
    secret = key.read_text()
    assert (home.stat().st_mode & 0o777, key.stat().st_mode & 0o777) == (0o700, 0o600)
    assert bus.json("init", "--home", home) == made | {"created": False}
    assert "edit" in bus.cns("init", "--home", home, "--durability", "disk", code=1).stderr
    assert key.read_text() == secret
    assert str(key) in bus.cns("init", "--home", key, code=1).stderr
