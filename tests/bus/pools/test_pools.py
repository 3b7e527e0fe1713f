"""A pool's tasks, names and rights, with a real transport."""

import asyncio
import subprocess
import threading

import pytest

import cns_bridge
from cns_bridge import BounceError, CnsError
from cns_bridge.bus.pools import managing
from cns_bridge.bus.pools.membership import pools_of
from cns_bridge.protocol.packet import Body, Header, Packet
from tests.support import CNS, PATIENCE, until

MEMBER = """
import sys, threading, cns_bridge

def handle(task):
    print(task.text, flush=True)
    if sys.argv[1] == "doomed":
        threading.Event().wait()
    return task.text

cns_bridge.connect(sys.argv[1], pool="crew").serve(handle)
"""


def member(bus, name, pool="crew"):
    return cns_bridge.connect(name, bus.path, pool=pool)


def test_a_pool_of_three_with_one_killed_in_mid_task_answers_thirty_of_thirty(routing):
    doomed = routing.python(MEMBER, "doomed", stdout=subprocess.PIPE, text=True)
    until(lambda: pools_of(routing.path, "doomed"))
    boss, tasks = routing.connect("boss"), [str(number) for number in range(30)]
    boss.send_many(tasks, destination_id="crew")
    held = doomed.stdout.readline().strip()
    others = [routing.python(MEMBER, name, stdout=subprocess.PIPE, text=True) for name in ("ann", "bob")]
    answers = [boss.receive(PATIENCE) for _ in range(29)]
    assert held not in [answer.text for answer in answers]
    assert until(lambda: managing.get(routing.home, "crew").taken == 1)
    doomed.kill()
    answers.append(boss.receive(PATIENCE))
    assert sorted(answer.text for answer in answers) == sorted(tasks)
    assert {answer.sender for answer in answers} == {"crew"}
    assert {answer.author for answer in answers} <= {"ann", "bob"}
    for other in others:
        other.kill()
    assert sorted(task for other in others for task in other.stdout.read().split()) == sorted(tasks)


@pytest.mark.parametrize("fails", [False, True])
def test_the_task_of_a_member_that_is_taken_out_goes_to_another(routing, fails):
    ann, bob = member(routing, "ann"), member(routing, "bob")
    job = routing.connect("boss").start("crew", "task")

    def leave(task):
        routing.cns("pool", "remove", "crew", "ann")
        if fails:
            raise RuntimeError("gave up")
        return "by ann"

    with ann, bob:
        until(ann.reader.peek)
        ann.serve(leave, timeout=0.1)
        until(bob.reader.peek)
        bob.serve(lambda task: "by bob", timeout=0.1)
        assert job.result(PATIENCE).text == "by bob"
    assert not routing.lines("dead", "list")


def test_an_answer_that_two_members_gave_arrives_once(routing):
    ann, bob, boss = member(routing, "ann"), member(routing, "bob"), routing.connect("boss")
    boss.tell("crew", "task")
    with ann, bob:
        claim = ann.reader.claim(PATIENCE)
        for one in (ann, bob):
            one.reply(claim.packet, f"by {one.author}", packet_id="the answer")
            until(lambda one=one: not one.transport.list_outbox())
    assert [(answer.text, answer.author) for answer in boss.poll()] == [("by ann", "ann")]


def test_ask_takes_a_members_answer_or_failure(routing):
    routing.spawn(CNS, "serve", "ann", "--pool", "crew", "--", "sh", "-c", 'grep ok && echo "$CNS_AGENT"')
    until(lambda: pools_of(routing.path, "ann"))
    boss = routing.connect("boss")
    answer = boss.ask("crew", "ok", timeout=PATIENCE, thread="t")
    assert (answer.sender, answer.author, answer.text, answer.thread) == ("crew", "ann", "ok\nann", "t")
    with pytest.raises(BounceError) as bounced:
        boss.ask("crew", "no", timeout=PATIENCE)
    assert (bounced.value.packet.sender, bounced.value.packet.author) == ("crew", "ann")
    assert [letter["agent"] for letter in routing.lines("dead", "list")] == ["crew"]
    boss.tell("crew", "ok")
    assert "from crew (by ann)" in routing.cns("recv", "--as", "boss", "--wait", PATIENCE).stdout


def test_an_async_member(routing):
    async def main():
        async with cns_bridge.AsyncAgent("ann", home=routing.path, pool="crew") as crew:
            routing.connect("boss").tell("crew", "task")
            async with crew.claim(PATIENCE) as task:
                await crew.reply(task, "done")

    asyncio.run(main())
    assert routing.connect("boss").receive(PATIENCE).author == "ann"


def test_only_a_member_speaks_for_a_pool_and_only_to_answer(routing):
    crew = member(routing, "ann")
    ann, eve, boss = map(routing.connect, ("ann", "eve", "boss"))

    def write(agent, key_id=None, intent="response", data=None):
        header = Header("crew", intent=intent, destination_id="boss", correlation_id="task")
        agent.transport.send(Packet(header, Body(data or {})).sign(agent.secret, key_id or agent.agent_id))

    def refusal(agent, **how):
        write(agent, **how)
        return agent.receive(PATIENCE).text

    assert "'eve' is no member" in refusal(eve)
    assert "this is the outbox of eve" in refusal(eve, key_id="ann")
    assert "may only answer" in refusal(ann, intent="command")
    assert "may only answer" in refusal(ann, data={"cns/v1": {"publish": "news"}})
    with pytest.raises(CnsError, match="send other mail as ann"):
        crew.tell("boss", "hello")
    write(ann, data={"cns/v1": {"author": "human"}})
    assert boss.receive(PATIENCE).author == "ann"

    routing.cns("pool", "remove", "crew", "ann")
    assert "'ann' is no member" in refusal(ann)
    boss.tell("crew", "task")
    until(lambda: managing.get(routing.home, "crew").waiting)
    assert (crew.receive(), boss.receive()) == (None, None)


def test_a_broadcast_is_no_task(routing):
    member(routing, "ann")
    ann, boss = routing.connect("ann"), routing.connect("boss")
    threading.Thread(target=lambda: ann.reply(ann.receive(PATIENCE), "here")).start()
    assert boss.audience() == 1
    assert [answer.sender for answer in boss.broadcast("who", timeout=PATIENCE)] == ["ann"]
    assert managing.get(routing.home, "crew").waiting == 0


@pytest.mark.parametrize(
    ("pool", "name", "reason"),
    [
        ("scout", "ann", "clashes with the agent 'scout'"),
        ("coder", "ann", "clashes with the agent 'coder-2'"),
        ("human", "ann", "clashes with the agent 'human'"),
        ("new", "human", "part of the bus"),
        ("new", "new", "such as new-1"),
        ("new", "crew", "reserved for the pool 'crew'"),
        ("new", "crew-7", "reserved for the pool 'crew'"),
    ],
)
def test_a_name_that_clashes_is_refused_and_nothing_is_made(bus, pool, name, reason):
    bus.record("scout"), bus.record("coder-2"), member(bus, "crew-1")
    before = sorted(bus.home.registry.folder.iterdir())
    with pytest.raises(CnsError, match=reason):
        member(bus, name, pool)
    assert sorted(bus.home.registry.folder.iterdir()) == before


def test_the_commands(routing):
    assert routing.json("pool", "add", "Crew", "ann", "bob")["members"] == ["ann", "bob"]
    assert "reserved for the pool" in routing.cns("agent", "add", "crew-2", code=1).stderr
    assert "cns pool remove" in routing.cns("agent", "remove", "crew", code=1).stderr
    routing.home.registry.remove("bob"), routing.record("bob")
    routing.connect("boss").tell("crew", "task")
    until(lambda: managing.get(routing.home, "crew").waiting)
    assert routing.json("pool", "list") == {"name": "crew", "members": ["ann"], "waiting": 1, "taken": 0}
    assert "still has tasks" in routing.cns("pool", "remove", "crew", code=1).stderr
    routing.cns("recv", "--all", "--as", "crew")
    routing.cns("pool", "remove", "crew")
    assert (managing.names(routing.home), pools_of(routing.path, "ann")) == ([], [])
    assert routing.record("crew-2")
