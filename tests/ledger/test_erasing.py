import asyncio
import json
from pathlib import Path

import pytest

from cns_bridge import AsyncAgent, BounceError
from cns_bridge.bus.journal import Follower, frames, packet_of
from cns_bridge.integrations.mcp import files
from cns_bridge.protocol.envelope import Attachment
from tests.support import holders, until

TOKEN = "zq7canary41xk"
TEXT = f"The rollout needs {TOKEN} before the harbour closes."


def routed(bus):
    records = (record for batch in Follower(bus.home).read() for record in batch.records)
    return {record["id"]: packet_of(record) for record in records if record["event"] == "routed"}


def sent(bus, sender, to, text, **options):
    packet = sender.send(message=text, destination_id=to, **options)
    until(lambda: packet.id in routed(bus))
    return packet


@pytest.mark.parametrize("is_down", [False, True])
def test_erases_a_packet_and_its_quotes_from_every_byte(bus, is_down):
    bus.configure('[topics."brief.*"]\nhistory = "1h"')
    bus.start("transport", "ledger", "guardian", "escalator")
    ann, bob, cat = map(bus.connect, ("ann", "bob", "cat"))
    sent(bus, ann, "cat", "before")
    asked = sent(bus, ann, "bob", TEXT, data={"key": TOKEN}, attachments=[Attachment("a", TEXT.encode())])
    files.keep(bus.home, "bob", taken := bob.receive(30))
    reply = bob.reply(taken, f"I will use {TOKEN}, thanks.")
    failed = sent(bus, ann, "bob", TEXT + " Again.")
    bob.reader.claim(30).fail(f"cannot use {TOKEN}")
    refused = ann.send(message=TEXT, destination_id="bob", packet_id="reused")
    delayed = ann.send(message=TEXT, destination_id="cat", delay=3600)
    published = [ann.publish(topic, TEXT, retain=True) for topic in ("deck.note", "brief.note")]
    published += [ann.publish(topic, TEXT) for topic in ("deck.last", "brief.last")]
    question = ann.send(message=TEXT + " Why?", destination_id="hermes")
    decision = ann.record("plan", TEXT, wait=30)
    until(lambda: bus.lines("questions"))
    ann.trace(asked)
    assert TOKEN in ann.recall()
    ids = [asked.id, failed.id, refused.id, delayed.id, question.id, decision, *(one.id for one in published)]
    (bus.home.logs / "old.log.1").write_text(f"refused {TEXT!r}\n")
    if is_down:
        for name in list(bus.running):
            bus.kill(name)

    outcome = bus.json("ledger", "erase", *(one[:13] for one in ids))
    assert outcome["erased"] == sorted(ids) and reply.id in outcome["quoting"]
    assert holders(bus.path, TOKEN, "harbour", Attachment("a", TEXT.encode()).to_dict()["base64"]) == []

    bus.having("transport", "ledger", "guardian", "escalator")
    assert bus.json("ledger", "verify")["erased"] >= len(ids)
    assert "I will use [erased], thanks." in [packet.text for packet in iter(ann.receive, None)]
    after = sent(bus, ann, "cat", "after")
    assert [cat.receive(30).text, cat.receive(30).text, bob.receive()] == ["before", "after", None]
    assert ann.trace(after)["id"] == after.id and TOKEN not in ann.recall()
    assert ann.last("deck.note") is None
    assert any(packet.body.schema == "cns/erase/v1" for packet in routed(bus).values())
    story = bus.json("trace", asked.id)
    assert [node["summary"] for node in story["nodes"]][:2] == ["[erased]", "[erased]"]
    bus.cns("ledger", "rebuild")
    assert bus.json("trace", asked.id) == story
    assert "was erased" in bus.cns("redeliver", asked.id, "--as", "bob", code=1).stderr
    assert bus.json("ledger", "erase", asked.id)["quoting"] == []
    assert holders(bus.path, TOKEN) == []


def test_erases_a_stimulus_without_cutting_an_action_short(bus, tmp_path):
    begun, done = tmp_path / "begun", tmp_path / "done"
    command = json.dumps(["sh", "-c", f"touch {begun}; sleep 1; touch {done}"])
    bus.configure(f"[actions.slow]\nallow = ['*']\nrun = {command}")
    bus.start("transport", "ledger", "nmi", "pincher")
    bus.cns("reflex", "teach", "slow", "start the pump", "--action", "slow")
    ann = bus.connect("ann")
    stimulus = ann.send("sense", {"key": TOKEN}, "start the pump", destination_id="pincher")
    until(begun.exists)
    outcome = bus.connect("human").erase(stimulus)
    assert done.exists() and holders(bus.path, TOKEN) == []
    assert holders(bus.home.state / "nmi", "start the pump") == []
    assert [Path(path).name for path in outcome["left_in"]] == ["reflexes.sqlite"]  # the taught example
    done.unlink()
    ann.sense("start the pump")
    assert done.exists()


def test_an_agent_erases_only_its_own_and_spares_unrelated_mail(routing):
    ann, bob = routing.connect("ann"), routing.connect("bob")
    theirs, own = sent(routing, ann, "bob", TEXT), sent(routing, bob, "ann", TEXT)
    with pytest.raises(BounceError, match="only human may erase another's"):
        bob.erase(own, theirs)
    assert routed(routing)[own.id].text == TEXT

    async def erase():
        async with AsyncAgent(bob) as agent:
            return await agent.erase(own)

    assert asyncio.run(erase())["spared"] == [theirs.id]
    assert [routed(routing)[one.id].text for one in (theirs, own)] == [TEXT, "[erased]"]
    assert routing.connect("bob").receive(30).text == TEXT


def test_human_erases_a_credential_wherever_it_was_pasted(routing):
    ann, bob, key = routing.connect("ann"), routing.connect("bob"), "ghp_a1b2c3d4e5f6g7h8i9j0"
    first = sent(routing, ann, "bob", f"Commit 9fceb02d0ae5 needs {key}")
    sent(routing, bob, "ann", f"Try {key} on 9fceb02d0ae5")
    sent(routing, bob, "ann", "Review 9fceb02d0ae5")
    routing.cns("ledger", "erase", first.id)
    assert holders(routing.path, key) == []
    assert [ann.receive(30).text for _ in "ab"] == ["Try [erased] on 9fceb02d0ae5", "Review 9fceb02d0ae5"]


@pytest.mark.parametrize("is_down", [False, True])
def test_erases_masked_and_shortened_copies_and_closes_the_request(bus, is_down):
    bus.start("transport", "ledger", "guardian")
    ann, bob = bus.connect("ann"), bus.connect("bob")
    texts = ["Jo is leaving; password is Stoat66up1x", "Kim pw Vole77up1x", "Walrus, " * 60 + "pw Mole88up1x"]
    ids = [sent(bus, ann, "bob", text).id for text in texts]
    other = sent(bus, ann, "bob", "The db password is Otter99up1x")
    until(lambda: len(bob.recall(9000).items) == 4)
    bob.capture_context([])
    until(lambda: holders(bus.home.state / "guardian", other.id))
    if is_down:
        for name in list(bus.running):
            bus.kill(name)
    bus.cns("ledger", "erase", *ids)
    assert holders(bus.path, "is leaving", "Kim pw", "Walrus") == []
    bus.having("transport", "guardian")
    assert [item["text"] for item in bob.recall().items] == ["ann asked you: The db password is [masked]"]
    bus.stop("guardian")
    (bus.home.state / "guardian" / "requests.json").unlink()
    bus.start("guardian")
    assert [item["id"] for item in bob.recall().items] == [other.id]


@pytest.mark.parametrize(("encoding", "erased"), [("utf-8", 0), ("utf-16", 0), ("utf-8", 1)])
def test_human_erases_a_credential_inside_an_attachment(routing, encoding, erased):
    ann, _, cat = map(routing.connect, ("ann", "bob", "cat"))
    secret = Attachment("n.txt", "host=db\npassword=Badger7719x\n".encode(encoding))
    plain = Attachment("logo.bin", bytes(range(256)))
    first = [
        sent(routing, ann, "bob", "db password is Badger7719x"),
        sent(routing, ann, "bob", "see", attachments=[Attachment("a", b"password: Badger7719x")]),
    ][erased]
    second = sent(routing, ann, "cat", "config attached", attachments=[secret, plain])
    assert second.id in routing.json("ledger", "erase", first.id)["quoting"]
    assert holders(routing.path, "Badger7719x", secret.to_dict()["base64"]) == []
    config, logo = cat.receive(30).attachments
    assert config.content.decode(encoding) == "host=db\npassword=[erased]\n" and logo == plain


def test_a_follower_goes_on_and_tampering_still_shows(routing):
    ann, _ = routing.connect("ann"), routing.connect("bob")
    packet = sent(routing, ann, "bob", "")
    follower = Follower(routing.home)
    list(follower.read())
    ann.erase(packet)
    sent(routing, ann, "bob", "next")
    assert "next" in [packet_of(record).text for batch in follower.read() for record in batch.records]
    assert routing.json("ledger", "verify")["erased"] == 1
    routing.stop("transport")
    path = frames.segment_path(routing.home.journal, 1)
    path.write_bytes(path.read_bytes().replace(b'"bob"', b'"cat"', 1))
    assert "batch 1 is altered" in routing.cns("ledger", "verify", code=1).stderr


@pytest.mark.parametrize("ledger_is_up", [False, True])
def test_refuses_unknown_and_ambiguous_ids(routing, ledger_is_up):
    if ledger_is_up:
        routing.start("ledger")
    ann, _ = routing.connect("ann"), routing.connect("bob")
    for packet_id in ("twin-1", "twin-2"):
        sent(routing, ann, "bob", TEXT, packet_id=packet_id)
    for prefix, error in (("twin", "ambiguous"), ("nothing", "no id starts with"), ("", "not empty")):
        assert error in routing.cns("ledger", "erase", "twin-1", prefix, code=1).stderr
    with pytest.raises(BounceError, match=r"^no id starts with 'nothing'"):
        ann.erase("nothing")
    assert routed(routing)["twin-1"].text == TEXT
    assert routing.lines("dead", "list") == []
    assert ann.receive() is None and routing.connect("human").receive() is None
