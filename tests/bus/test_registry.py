"""Adding, adopting and removing agents."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from cns_bridge import Header, Packet
from cns_bridge.errors import AgentNameError, HomeError


@pytest.fixture
def registry(bus):
    return bus.home.registry


def leave_mail(registry, name):
    path = registry.get(name).inbox / "waiting.uscp.json"
    path.write_bytes(Packet(Header("ann", destination_id=name)).sign(registry.key(name).secret()).to_bytes())
    return path


def is_readable(registry, name, path):
    return Packet.from_bytes(path.read_bytes()).verify(registry.key(name).secret())


def test_an_agent_has_a_mailbox_and_a_private_key(registry):
    record = registry.add("Scout")
    assert record == registry.get("SCOUT")
    assert all(folder.is_dir() for folder in (record.inbox, record.outbox, record.dead_letters))
    assert registry.key("scout").path.stat().st_mode & 0o777 == 0o600


def test_agents_added_at_once_agree_on_the_key(registry):
    with ThreadPoolExecutor(4) as pool:
        secrets = set(pool.map(lambda name: registry.key(registry.ensure(name).name).secret(), ["scout"] * 8))
    assert len(secrets) == 1


def test_adding_again_changes_nothing_or_is_refused(registry):
    assert registry.add("scout", secret="one") == registry.add("scout")
    for options in ({"secret": "two"}, {"loose": True}):
        with pytest.raises(HomeError, match="other settings"):
            registry.add("scout", **options)
    assert registry.key("scout").secret() == "one"


@pytest.mark.parametrize("name", ["", "../up", "a/b", ".dot", "nul", "end.", "x" * 65, "*", "a\n"])
def test_an_illegal_name_is_refused(registry, name):
    with pytest.raises(AgentNameError, match="not a legal"):
        registry.add(name)


@pytest.mark.parametrize(
    ("inbox", "outbox"),
    [("x", "x"), ("x/in", "x"), ("x", "home/keys"), ("x", "."), ("x", "old/in"), ("old/out", "x")],
)
def test_an_outbox_never_holds_another_folder(registry, tmp_path, inbox, outbox):
    registry.add("old", inbox=tmp_path / "old/in", outbox=tmp_path / "old/out")
    with pytest.raises(HomeError):
        registry.add("new", inbox=tmp_path / inbox, outbox=tmp_path / outbox)
    assert not registry.has("new")


@pytest.mark.parametrize("content", ["", "[]", '{"version": 2}'])
def test_a_damaged_record_hides_no_other(registry, content):
    registry.file_of(registry.add("scout").name).write_text(content)
    with pytest.raises(HomeError, match="cannot be read"):
        registry.get("scout")
    assert {record.name for record in registry.all()} == set(registry.names()) - {"scout"}


@pytest.mark.parametrize("name", ["human", "transport"])
def test_parts_of_the_bus_cannot_be_removed(registry, name):
    with pytest.raises(HomeError, match="cannot be removed"):
        registry.remove(name)


def test_an_agent_without_mail_leaves_nothing(bus, registry):
    registry.remove(registry.add("scout").name)
    assert not list(bus.path.rglob("scout*"))


@pytest.mark.parametrize("rotating", [False, True])
def test_mail_is_readable_when_its_agent_is_added_back(registry, rotating):
    path = leave_mail(registry, registry.add("scout").name)
    if rotating:
        registry.begin_rotation("scout")
    registry.remove("scout")
    registry.add("scout")
    assert is_readable(registry, "scout", path)
    assert [key.name for key in registry.keys.glob("scout*")] == ["scout.key"]


def test_so_is_mail_that_was_out_of_reach_at_the_removal(registry, tmp_path):
    folders = {"inbox": tmp_path / "mount/in", "outbox": tmp_path / "mount/out"}
    path = leave_mail(registry, registry.add("scout", **folders).name)
    (tmp_path / "mount").rename(tmp_path / "away")
    registry.remove("scout")
    (tmp_path / "away").rename(tmp_path / "mount")
    registry.add("scout", **folders)
    assert is_readable(registry, "scout", path)


def test_a_rotation_waits_for_the_one_before(registry):
    registry.begin_rotation(registry.add("scout").name)
    with pytest.raises(HomeError, match="has not finished"):
        registry.begin_rotation("scout")
