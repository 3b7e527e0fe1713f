"""Writes VERSION.tar.gz beside this file: a small home, and `expected.json`, which says what it holds.

Run `python -m tests.data.homes.make_home` once for each release, and never for an archive that has been
released. tests/compat opens them all. The keys in them guard nothing.
"""

import json
import os
import sys
import tarfile
import tempfile
from importlib.metadata import version
from pathlib import Path

from cns_bridge import Attachment
from cns_bridge.bus.dead.letters import OWN_FILES
from cns_bridge.bus.dead.replay import dead_letters
from cns_bridge.bus.journal import Follower
from cns_bridge.bus.journal.writer import SEGMENT_BYTES
from cns_bridge.bus.peers import Peers
from cns_bridge.integrations.link import pairing
from cns_bridge.runtime.roster import SERVICE_CLASSES
from tests.support import ROOT, Bus, until

HOST = "sample"

# Whatever would expire is given a century.
SETTINGS = """
[limits]
max_reply_depth = 77

[agents.upper]
run = ["tr", "a-z", "A-Z"]

[actions.brake]
run = ["echo", "braked"]
allow = ["ann", "sonar"]

[triggers.shallow]
topic = "sounder"
field = "metres"
below = 2
action = "brake"

[[rules]]
match = "^ping$"
reply = "pong"

[escalator]
keep_days = 36500

[guardian]
request_days = 36500
"""

DIES_HOLDING_ONE = "import os, cns_bridge; held = cns_bridge.connect('cleo').reader.claim(60); os._exit(0)"
DIES_AFTER_A_STEP = """
import os, cns_bridge
def plot(packet):
    cns_bridge.current_job().step("bearing", int, "270")
    os._exit(0)
cns_bridge.connect("navigator").serve(plot)
"""


def fill_since_1_1(bus, ann, human):
    """Topics, delayed mail, slots, a pool and a peer."""
    bus.connect("eli").subscribe("boat.*", latest=True)
    ann.publish("boat.depth", data={"metres": 4}, retain=True)
    delayed = ann.tell("eli", "renew the flares", delay=9 * 365 * 86400)
    human.slot("sail", "main", "genoa=jib")
    human.teach("reef", "reef the {sail} to {share:number:0..100}", action="brake")
    human.teach_not("hail", "anyone overboard?")
    bus.cns("pool", "add", "crew", "fay")
    task = ann.tell("crew", "scrub the deck", thread="chores", attachments=[Attachment("plan.txt", b"fore")])
    pairing.invite(bus.home, "shore", "boat", ["nats://hub.invalid"], exports=["ann"])
    far = ann.tell("shore.desk", "all well")
    ann.ask("transport")
    key = Peers(bus.home).key("shore").secret()
    return {"delayed": delayed.id, "task": task.id, "far": far.id, "link_key": key}


def fill_since_2_0(bus, ann, human):
    """A compressed segment, a trigger that has fired, a job half done, a flood's bundle and a change to undo."""
    readings = [ann.publish("engine.log", "oil " * 10_000) for _ in range(SEGMENT_BYTES // 40_000 + 2)]
    bus.connect("sonar").publish("sounder", data={"metres": 1})
    until(lambda: bus.json("triggers", "shallow")["last_fire"])
    job = ann.start("navigator", "plot a course")
    assert bus.python(DIES_AFTER_A_STEP).wait(60) == 0
    flood = bus.connect("gus").send_many(["hello?"] * (OWN_FILES + 3), destination_id="nobody")
    human.teach("bell", "ring the bell", reply="ding")
    bus.cns("reflex", "forget", "bell", "--yes")
    first_segment = min(bus.home.journal.glob("*.journal"))
    until(
        lambda: (
            first_segment.stat().st_size < SEGMENT_BYTES / 10 and len(dead_letters(bus.home)) == len(flood)
        )
    )
    return {"reading": readings[0].id, "job": job.id, "flood": [packet.id for packet in flood]}


def fill(bus):
    ann, bob, human = bus.connect("ann"), bus.connect("bob"), bus.connect("human")
    away = bus.record("dana").inbox
    bus.record("cleo")
    bus.record("navigator")
    bus.start(*SERVICE_CLASSES)

    def send(to, message, **keywords):
        return ann.send(message=message, destination_id=to, **keywords).header.packet_id

    human.teach("halt", "stop the engine", "all stop", action="brake")
    human.teach("hail", "anyone aboard?", reply="aye, all hands")
    fired = ann.sense("stop the engine")
    ann.ask("upper", "ahoy")
    since_1_1 = fill_since_1_1(bus, ann, human)
    since_2_0 = fill_since_2_0(bus, ann, human)
    memories = ["Depths are in metres.", "The spare anchor is in the aft locker."]
    ann.remember(memories[0], pin=True)
    ann.remember(memories[1])
    question = send("hermes", "shall we sail at dawn?", intent="query")
    until(human.reader.waiting)
    decision = ann.record("plan", "wait for the tide", caused_by=question, wait=60)

    dead = send("bob", "this one fails")
    bob.reader.claim(60).fail("the winch jammed")
    assert ann.receive(60).is_bounce
    waiting = [send("bob", "first ⚓", data={"depth": 12.5}), send("bob", "second", priority="low")]
    until(lambda: len(bob.reader.waiting()) == 2)

    bus.stop("poller")  # it would return the claim
    claimed = send("cleo", "held by a reader that died")
    assert bus.python(DIES_HOLDING_ONE).wait(60) == 0
    away.rmdir()
    away.touch()
    deferred = send("dana", "for an inbox out of reach")
    until(lambda: list(bus.home.deferred.glob("dana/*.json")))
    until(lambda: deferred in bus.cns("ledger", "export").stdout)
    for name in list(bus.running):
        bus.stop(name)
    away.unlink()
    away.mkdir()
    unrouted = send("bob", "still in the outbox", priority="low")

    assert len(dead_letters(bus.home)) == 1 + len(since_2_0["flood"])
    return {
        **since_2_0,
        **since_1_1,
        "host": HOST,
        "secrets": {name: bus.secret(name) for name in bus.home.registry.names()},
        "mail": {"bob": [*waiting, unrouted], "cleo": [claimed], "dana": [deferred]},
        "dead": dead,
        "question": question,
        "decision": decision,
        "fired": fired.header.correlation_id,
        "memories": memories,
        "journal": [batch.end.mac.hex() for batch in Follower(bus.home).read()],
        "ledger": [json.loads(line)["id"] for line in bus.cns("ledger", "export").stdout.splitlines()],
    }


def anonymous(member):
    """Leaves out the logs, locks and ports of the processes, and the owner."""
    if member.name.startswith(("home/state/logs/", "home/state/run/", "home/state/metrics/")):
        return None
    return member.replace(uid=0, gid=0, uname="", gname="", mtime=int(member.mtime), deep=False)


def main():
    os.environ["CNS_HOST"] = HOST
    archive = Path(__file__).with_name(f"{version('cns-bridge')}.tar.gz")
    if archive.exists():
        sys.exit(f"{archive.name} exists; delete it first if that version was never released")
    with tempfile.TemporaryDirectory(prefix="cns-sample-") as folder:
        with Bus(Path(folder, "home"), "disk") as bus:
            bus.configure(SETTINGS)
            Path(folder, "expected.json").write_text(json.dumps(fill(bus), indent=1))
        with tarfile.open(archive, "w:gz") as tar:
            for name in ("expected.json", "home"):
                tar.add(Path(folder, name), name, filter=anonymous)
    with tarfile.open(archive) as tar:
        for member in filter(tarfile.TarInfo.isfile, tar):
            content = tar.extractfile(member).read()
            if any(os.fsencode(path) in content for path in (folder, ROOT, sys.prefix)):
                archive.unlink()
                sys.exit(f"{member.name} holds a path of this machine")


if __name__ == "__main__":
    main()
