"""A broadcast to a large fleet goes in steps, and holds up nothing but its sender's later mail."""

import os
import resource
from math import inf
from types import SimpleNamespace

import pytest

from cns_bridge.transport.routing import long_work
from cns_bridge.transport.routing.batch import FANNED_INBOXES
from cns_bridge.transport.routing.fanout import SLICE
from tests.support import PATIENCE, until


@pytest.fixture
def fleet(post):
    return [post.bus.record(f"a{number}").name for number in range(FANNED_INBOXES + 8)]


def reached(post, fleet):
    return [name for name in fleet if post.mail(name)]


def begin(post, fleet, message="all", **options):
    post.bus.connect("ann").send(message=message, destination_id="*", packet_id="all", **options)
    return post.until(lambda: reached(post, fleet))


def test_other_mail_goes_between_the_steps_and_the_senders_own_keeps_its_order(post, fleet):
    served = begin(post, fleet)
    assert len(served) <= SLICE
    ann, last = post.bus.connect("ann"), sorted({*fleet} - {*served})
    ann.send_many({"message": "after", "destination_id": name} for name in last)
    ann.send(message="urgent", destination_id="poller", priority="critical")
    post.step()
    assert (post.messages("poller"), reached(post, fleet)) == (["urgent"], served)
    post.drain()
    assert [post.messages(name) for name in last] == [["all", "after"]] * len(last)


def test_a_restart_goes_on_where_it_stopped(post, fleet):
    begin(post, fleet)
    post.stop()
    post.step()
    post.stop()
    post.drain()
    begin(post, fleet)
    post.drain()
    assert [post.messages(name) for name in fleet] == [["all"]] * len(fleet)
    assert len(post.records()) == 1
    (node,) = post.bus.json("trace", "all")["nodes"]
    assert node["copies"] == dict.fromkeys([*fleet, "bob", "cat", "human"], "waiting")


@pytest.fixture
def disk(post, fleet, monkeypatch):
    """The room that `statvfs` reports: `size` bytes, less what the inboxes hold."""
    disk = SimpleNamespace(size=2 << 20)

    def statvfs(path):
        used = sum(file.stat().st_size for file in post.bus.path.glob("bus/agents/*/inbox/*"))
        return SimpleNamespace(f_blocks=1, f_files=0, f_frsize=1, f_bavail=disk.size - used)

    monkeypatch.setattr(os, "statvfs", statvfs)
    return disk


def test_it_needs_no_room_for_every_copy_at_once(post, fleet, disk):
    begin(post, fleet, "x" * 100_000)
    post.bus.connect("ann").send(message="after", destination_id="poller")
    post.bus.connect("bob").send(message="other", destination_id="poller")
    post.until(lambda: post.transport._scheduler.next_release < inf and post.messages("poller") == ["other"])
    taken = []

    def read():
        for name in reached(post, fleet):
            taken.append(name)
            next(post.registry.get(name).inbox.iterdir()).unlink()
        return len(taken) >= len(fleet) and post.messages("poller") == ["other", "after"]

    post.until(read)
    assert (sorted(taken), post.letters()) == (sorted(fleet), [])


def test_a_reload_loses_nothing_that_waits_for_room(post, fleet, disk):
    begin(post, fleet, "x" * 100_000)
    post.bus.connect("ann").send(message="after", destination_id="poller")
    post.until(lambda: post.transport._scheduler.next_release < inf)
    post.reload()
    disk.size = 1 << 30
    post.drain()
    assert ([len(post.mail(name)) for name in fleet], post.messages("poller")) == (
        [1] * len(fleet),
        ["after"],
    )


def test_if_no_room_is_made_it_steps_aside_and_a_replay_ends_it(post, fleet, disk, monkeypatch):
    monkeypatch.setattr(long_work, "PATIENCE", 0.2)
    begin(post, fleet, "x" * 100_000)
    post.bus.connect("ann").send(message="after", destination_id="poller")
    assert "the disk has no room" in post.refusal("ann")
    assert (post.messages("poller"), len(reached(post, fleet)) < 12) == (["after"], True)
    disk.size = 1 << 30
    post.replay()
    post.drain()
    assert [len(post.mail(name)) for name in fleet] == [1] * len(fleet)


def test_it_needs_few_descriptors(bus):
    inboxes = [bus.record(f"a{number}").inbox for number in range(150)]
    bus.start("transport", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64)))
    bus.connect("human").send(message="all", destination_id="*")
    bus.connect("human").ask("transport", timeout=PATIENCE)
    until(lambda: all(len(list(inbox.glob("*.json"))) == 1 for inbox in inboxes))
