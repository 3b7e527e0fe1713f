"""What a flooding sender was refused is kept in bundles, and its bounces are gathered."""

import fcntl
import gzip
import os

import pytest

from cns_bridge.bus.dead import bundles
from cns_bridge.bus.dead.letters import OWN_FILES
from cns_bridge.bus.dead.replay import count_dead_letters, dead_letters
from cns_bridge.errors import BounceError
from cns_bridge.transport.routing.floods import OWN_BOUNCES
from tests.support import PATIENCE, holders, until
from tests.transport.later.passing import let_pass

LIMIT = 5


@pytest.fixture
def post(post):
    post.bus.configure(f"[limits]\nmax_inbox_packets = {LIMIT}")
    return post


def flood(post, count, to="bob", **options):
    words = [f"n{number:04}" for number in range(count)]
    packets = [{"message": f"message {word}", "packet_id": word} for word in words]
    post.bus.connect("ann").send_many(packets, destination_id=to, **options)
    post.drain()
    return words


def bounced(post):
    """How many packets each of Ann's bounces stands for."""
    return [notice["body"]["data"].get("count", 1) for notice in post.mail("ann")]


def bundle_files(post, agent="ann"):
    return sorted((post.registry.get(agent).dead_letters / bundles.FOLDER).glob("*"))


def test_a_flood_leaves_few_files_and_every_packet_is_accounted_for(post):
    words = flood(post, 3000)
    post.until(lambda: sum(bounced(post)) == 3000 - LIMIT)
    assert [letter.id for letter in post.letters()] == words[LIMIT:]
    assert count_dead_letters(post.registry.all()) == 3000 - LIMIT
    files = [path for path in (post.bus.path / "bus" / "agents").rglob("*") if path.is_file()]
    assert len(files) < 70
    assert sum(path.stat().st_size for path in bundle_files(post)) < 200 * 3000
    assert bounced(post)[:OWN_BOUNCES] == [1] * OWN_BOUNCES
    assert "max_inbox_packets" in post.messages("ann")[-1]


def test_what_is_gathered_is_told_when_the_transport_stops(post):
    flood(post, 40, to="nobody")
    post.stop()
    post.drain()
    assert sum(bounced(post)) == 40


def test_an_asker_in_a_flood_gets_its_own_bounce_and_so_does_another_kind_of_failure(post):
    flood(post, 60)
    ann = post.bus.connect("ann")
    lost = ann.send(destination_id="nobody")
    post.drain()
    assert lost.id in [notice["header"]["correlation_id"] for notice in post.mail("ann")]
    with ann.reader.expect("asked") as replies:
        ann.send(destination_id="bob", packet_id="asked")
        post.drain()
        assert "count" not in replies.claim(bool, 0).packet.data
    post.stop()
    post.bus.start("transport")
    ann.send_many(["more"] * 40, destination_id="bob")
    with pytest.raises(BounceError, match="max_inbox_packets"):
        ann.ask("bob", "there?", timeout=PATIENCE)


def test_bundled_letters_are_listed_shown_purged_and_replayed_in_order(post):
    bus, words = post.bus, flood(post, 30, to="dan")
    post.stop()
    assert [letter["id"] for letter in bus.lines("dead", "list")] == words
    assert bus.json("dead", "show", "n0020")["packet"]["body"]["message"] == "message n0020"
    assert bus.json("dead", "purge", "n0021", "n0022") == {"purged": 2}
    assert bus.json("status")["dead_letters"] == 28
    settings = bus.home.settings_file
    settings.write_text(settings.read_text().replace(f"packets = {LIMIT}\n", "packets = 99\n"))
    bus.record("dan")
    bus.cns("dead", "replay", "n0029")
    bus.cns("dead", "replay", "--all")
    post.drain()
    assert post.messages("dan") == [f"message {word}" for word in ("n0029", *words[:21], *words[23:29])]
    assert os.listdir(post.registry.get("ann").dead_letters) == []


def test_any_refused_file_comes_back_byte_for_byte(post):
    flood(post, OWN_FILES, to="nobody")
    contents = [b'{"header": {"origin_id": "ann"}}\r\n', b"\xff\xfe\x00\n,", b"", b"x" * 20_000]
    for content in contents:
        post.drop("ann", content)
    post.drain()
    found = dead_letters(post.bus.home)[OWN_FILES:]
    assert {one.store.read(one.letter): bool(one.letter.bundle) for one in found} == {
        content: len(content) < 20_000 for content in contents
    }


def test_a_bundled_letter_is_erased_and_its_neighbours_stay(post):
    words = flood(post, 30)
    secret = post.bus.connect("ann").send(message="The code is zq7canary41xk", destination_id="bob")
    post.bus.connect("ann").send(
        message=f"Again: {secret.text}", destination_id="bob", correlation_id=secret.id
    )
    post.drain()
    post.stop()
    assert post.bus.json("ledger", "erase", secret.id)["left_in"] == []
    assert holders(post.bus.path, "zq7canary41xk") == []
    assert not any(b"zq7canary41xk" in gzip.decompress(path.read_bytes()) for path in bundle_files(post))
    assert [one.packet().text for one in dead_letters(post.bus.home)] == [
        *(f"message {word}" for word in words[LIMIT:]),
        "Again: [erased]",
    ]


def test_bundled_letters_can_be_replayed_after_their_key_is_rotated(post):
    flood(post, OWN_FILES + 3, to="dan")
    post.registry.begin_rotation("ann")
    post.until(lambda: not post.registry.key("ann").old.path.exists())
    post.bus.record("dan")
    post.replay()
    post.drain()
    assert len(post.messages("dan")) == LIMIT
    assert all("max_inbox_packets" in letter.reason for letter in post.letters())


def test_a_damaged_bundle_is_listed_and_hides_no_other(post):
    flood(post, 20, to="nobody")
    (damaged,) = bundle_files(post)
    damaged.write_bytes(damaged.read_bytes()[:-20])
    post.bus.connect("ann").send(destination_id="nobody", packet_id="later")
    post.drain()
    post.stop()
    first, *others = post.letters()
    assert "cannot be read" in first.reason
    assert (len(others), others[-1].id) == (OWN_FILES + 1, "later")
    assert post.bus.json("ledger", "erase", "later", code=1)["left_in"] == [str(damaged)]
    assert damaged.name in post.bus.cns("dead", "replay", "--all").stderr
    assert post.bus.json("dead", "purge", "--all") == {"purged": 1}
    assert not damaged.exists()


def test_the_transport_does_not_wait_for_whoever_is_changing_a_bundle(post):
    flood(post, 20, to="nobody")
    ann, lock = post.bus.connect("ann"), os.open(bundle_files(post)[0].parent, os.O_RDONLY)
    fcntl.flock(lock, fcntl.LOCK_EX)
    ann.send(destination_id="nobody")
    ann.send(message="sound", destination_id="bob")
    post.until(lambda: post.messages("bob"))
    os.close(lock)
    post.drain()
    assert len(post.letters()) == 21


def test_mail_that_keeps_expiring_is_bundled_and_gathered_too(bus, post):
    bus.home.settings_file.write_text("")
    flood(post, 40, ttl=600, intent="sense")
    post.stop()
    let_pass(bus.home, 601)
    post.until(lambda: sum(bounced(post)) == 40)
    assert len(bounced(post)) < 20
    assert (len(post.letters()), len(bundle_files(post, "bob"))) == (40, 1)
    post.replay()
    assert len(until(lambda: list(bus.connect("bob").poll()))) == 40
