"""A backup holds all that was accepted before it began, and a restored bus delivers that once."""

import asyncio
import os
import stat
import subprocess
from collections import Counter
from contextlib import ExitStack
from itertools import count

import pytest

from cns_bridge import Agent, AsyncAgent, Attachment
from cns_bridge.bus.backup.making import back_up
from cns_bridge.bus.dead.replay import dead_letters
from cns_bridge.bus.home import Home
from cns_bridge.bus.journal.audit import audit
from cns_bridge.bus.journal.budget import Account
from cns_bridge.bus.journal.rewriting import backing_up
from cns_bridge.bus.mailbox.claims import claims_among
from tests.support import CNS, PATIENCE, Bus, until
from tests.transport.post import Post


@pytest.fixture
def restored(tmp_path):
    with ExitStack() as stack:

        def restored(file, name="restored", **options):
            assert Agent.restore(file, tmp_path / name, **options)["home"] == str(tmp_path / name)
            return stack.enter_context(Bus(tmp_path / name))

        yield restored


def texts(agent):
    return [packet.text for packet in iter(lambda: agent.receive(0), None)]


def test_every_kind_of_thing_comes_back_from_a_running_bus(bus, tmp_path, restored):
    bus.configure('[actions.horn]\nrun = ["true"]\nallow = ["ann"]')
    bus.up()
    ann, bob = bus.connect("ann"), bus.connect("bob")
    bus.connect("human").teach("horn", "sound the horn", action="horn")
    ann.remember("the tide turns at six")
    bob.subscribe("depth")
    ann.tell("bob", "claimed")
    claim = bob.reader.claim(PATIENCE)
    ann.tell("bob", "chart", attachments=[Attachment("chart.bin", bytes(range(256)))])
    ann.tell("bob", "tomorrow", delay=86400)
    ann.tell("nobody", "astray")
    for metres in "789":
        ann.publish("depth", metres, retain=True)
    assert ann.last("depth").text == "9"

    made = bus.json("backup", file := tmp_path / "cns.tar.gz")
    claim.finish()
    assert (stat.S_IMODE(file.stat().st_mode), made["bytes"], made["left_out"]) == (
        0o600,
        file.stat().st_size,
        {},
    )
    assert sorted(path.name for path in tmp_path.iterdir()) == ["cns.tar.gz", "home"]

    assert bus.json("restore", file, "--home", tmp_path / "copy")["notes"] == []
    with Bus(tmp_path / "copy") as copy:
        assert stat.S_IMODE(copy.path.stat().st_mode) == 0o700
        copy.up()
        ann, bob = copy.connect("ann"), copy.connect("bob")
        assert ann.last("depth").text == "9"
        mail = list(iter(lambda: bob.receive(0), None))
        assert [packet.text for packet in mail] == ["claimed", "chart", "7", "8", "9"]
        assert mail[1].attachments[0].content == bytes(range(256))
        assert bob.subscriptions() == {"depth": False}
        assert "tomorrow" in copy.cns("later", "list", "--as", "ann").stdout
        assert [found.packet().text for found in dead_letters(copy.home)] == ["astray"]
        assert "the tide turns at six" in copy.cns("recall", "--as", "ann").stdout
        assert ann.sense("sound the horn").body.data["fulfillment_status"] == "Success"
        assert "chart" in copy.cns("trace", mail[1].id).stdout
        copy.cns("ledger", "verify")
        assert [one for one in copy.lines("doctor", code=None) if "fault" in one.values()] == []


@pytest.mark.parametrize("every", [1, 2, 3, 5, 11])
def test_mail_that_moves_at_every_step_is_restored_once(bus, tmp_path, restored, every):
    """Between the backup's files the transport routes, senders send, and a worker takes and answers."""
    bus.configure('[topics.brief]\nhistory = "1h"')
    post, steps, numbers = Post(bus), count(), count()
    ann, bob, worker = map(bus.connect, ("ann", "bob", "worker"))
    bus.home.registry.add("script", loose=True)
    for topic in ("depth", "brief"):
        bob.subscribe(topic)

    def send():
        number = next(numbers)
        ann.tell("bob", f"mail {number}")
        ann.tell("bob", f"soon {number}", delay=0.001)
        ann.publish("depth", f"depth {number}")
        ann.publish("brief", f"brief {number}")
        ann.tell("worker", f"task {number}")
        post.drop("script", {"to": "bob", "message": f"loose {number}"}, f"{number}.json")

    def work(agent):
        if claim := agent.reader.claim(0):
            agent.reply(claim.packet, claim.packet.text, packet_id=f"re {claim.packet.id}")
            claim.finish()
        return claim

    def meanwhile(files):
        for file in files:
            if (step := next(steps)) % every == 0:
                if step % (8 * every) == 0 and step < 600:
                    send()
                post.step() if step % (4 * every) == 0 else work(worker)
                if claim := bob.reader.claim(0):
                    claim.release()
            yield file

    for _ in range(30):
        send()
    post.step()
    back_up(bus.home, tmp_path / "file", meanwhile)
    post.stop()

    copy = restored(tmp_path / "file")
    post, worker = Post(copy), copy.connect("worker")
    post.until(lambda: not list(copy.home.later.rglob("*.later")))
    for _ in range(2):
        post.drain()
        post.until(lambda: not list(copy.home.later.rglob("*.later")))
        post.drain()
        while work(worker):
            pass
    post.stop()
    got = Counter(texts(copy.connect("bob")) + texts(copy.connect("ann")))
    kinds = "mail", "soon", "depth", "brief", "task", "loose"
    assert {f"{kind} {number}" for kind in kinds for number in range(30)} <= got.keys()
    assert [text for text, times in got.items() if times > 1] == []
    assert (audit(copy.home).fault, post.letters(), list(copy.path.rglob("*.loss"))) == (None, [], [])


@pytest.mark.parametrize("at", range(0, 24, 3))
def test_a_rotation_and_an_inbox_that_comes_back_meanwhile_lose_nothing(bus, tmp_path, restored, at):
    post, ann, inbox = Post(bus), bus.connect("ann"), bus.record("bob").inbox
    inbox.rename(away := inbox.with_name("away"))
    ann.send_many("abc", destination_id="bob")
    post.drain()

    def meanwhile(files):
        for step, file in enumerate(files):
            if step == at:
                away.rename(inbox)
                bus.home.registry.begin_rotation("bob")
                post.until(lambda: len(list(inbox.glob("*.json"))) == 3)
                post.until(lambda: not bus.home.registry.key("bob").old.path.exists())
            yield file

    back_up(bus.home, tmp_path / "file", meanwhile)
    post.stop()
    post = Post(copy := restored(tmp_path / "file"))
    post.until(lambda: not list(copy.home.deferred.rglob("*.json")))
    post.until(lambda: not copy.home.registry.key("bob").old.path.exists())
    post.stop()
    assert texts(copy.connect("bob")) == ["a", "b", "c"]


def test_an_adopted_mailbox_is_left_to_the_original_unless_that_is_gone(bus, tmp_path, restored):
    outside = {"inbox": tmp_path / "shared" / "in", "outbox": tmp_path / "shared" / "out"}
    for name in ("ann", "bob"):
        bus.home.registry.add(name, **outside)
    post = Post(bus)
    bus.connect("ann").tell("bob", "delivered")
    post.drain()
    post.stop()
    bus.connect("bob").tell("ann", "waiting")
    bus.connect("human").backup(tmp_path / "file")

    done = bus.cns("restore", tmp_path / "file", "--home", tmp_path / "beside")
    assert "the mailbox of bob is inside the home" in done.stderr
    assert f"cns up --home {tmp_path / 'beside'}" in done.stdout
    with Bus(tmp_path / "beside") as copy:
        copy.start("transport")
        assert [copy.connect(name).receive(PATIENCE).text for name in ("ann", "bob")] == [
            "waiting",
            "delivered",
        ]
    assert [len(list(folder.iterdir())) for folder in outside.values()] == [1, 1]

    next(outside["inbox"].iterdir()).unlink()
    copy = restored(tmp_path / "file", adopt=True).start("transport")
    until(lambda: not list(outside["outbox"].iterdir()))
    assert copy.record("bob").inbox == outside["inbox"]
    assert [texts(copy.connect(name)) for name in ("ann", "bob")] == [["waiting"], ["delivered"]]


def test_a_coroutine_can_do_both(bus, tmp_path):
    async def there_and_back():
        async with AsyncAgent("ann", home=bus.path) as ann:
            await ann.backup(tmp_path / "file")
        await AsyncAgent.restore(tmp_path / "file", tmp_path / "deep" / "copy")

    asyncio.run(there_and_back())
    assert Home(tmp_path / "deep" / "copy").registry.key("ann").secret() == bus.secret("ann")


def test_a_compressed_and_thinned_journal_is_restored_and_still_knows_its_mail(bus, tmp_path, restored):
    bus.configure("[ledger]\nmax_readings_bytes = 1")
    ann = bus.start("transport", "ledger").connect("ann")
    first = ann.tell("human", "before the readings")
    until(lambda: ann.publish("sonar", "ping " * 20_000) and Account.read(bus.home).dropped_to, every=0.1)
    ann.backup(tmp_path / "file")

    assert Agent.restore(tmp_path / "file", tmp_path / "checked")["notes"] == []
    copy = restored(tmp_path / "file").start("transport")
    copy.connect("ann").tell("human", first.text, packet_id=first.id)
    until(lambda: not list(copy.record("ann").outbox.iterdir()))
    assert texts(copy.connect("human")).count(first.text) == 1
    assert first.text in copy.cns("trace", first.id).stdout


def test_erasing_and_forgetting_wait_for_a_backup_while_their_services_go_on(bus):
    ann = bus.start("transport", "ledger", "guardian").connect("ann")
    bus.connect("bob")
    secret, note = ann.tell("bob", "the safe is behind the map").id, ann.remember("the code is tulip")
    ann.trace(secret, timeout=PATIENCE)

    def is_at_work(service):
        return claims_among(os.listdir(bus.record(service).inbox))

    until(lambda: not (is_at_work("ledger") or is_at_work("guardian")))
    with backing_up(bus.home, PATIENCE):
        commands = [
            bus.spawn(CNS, *words, "--as", "ann", "--timeout", PATIENCE, stderr=subprocess.PIPE, text=True)
            for words in (("ledger", "erase", secret), ("forget", note))
        ]
        assert all("waits for it to end" in command.stderr.readline() for command in commands)
        until(lambda: is_at_work("ledger") and is_at_work("guardian"))
        assert "behind the map" in str(ann.trace(secret, timeout=PATIENCE))
        assert "tulip" in ann.recall(timeout=PATIENCE)
        assert [command.poll() for command in commands] == [None, None]
    assert [command.wait(PATIENCE) for command in commands] == [0, 0]
    assert "behind the map" not in str(ann.trace(secret, timeout=PATIENCE))
    assert "tulip" not in ann.recall(timeout=PATIENCE)
