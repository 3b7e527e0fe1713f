"""Each verb is written once, and both agents have it."""

import asyncio
import inspect

import pytest

from cns_bridge import Agent, AsyncAgent, CnsError, FileSystemTransport, PacketBuilder

VERBS = [
    name for name, member in inspect.getmembers(Agent, inspect.isfunction) if hasattr(member, "__wrapped__")
]


@pytest.fixture
def agent(tmp_path):
    with Agent("ann", FileSystemTransport(tmp_path / "in", tmp_path / "out")) as agent:
        yield agent


@pytest.mark.parametrize("name", [*VERBS, "send", "tell", "send_many", "reply", "ask", "broadcast"])
def test_both_agents_show_the_same_signature_and_a_docstring(name):
    blocking, awaited = getattr(Agent, name), getattr(AsyncAgent, name)
    assert inspect.iscoroutinefunction(awaited)
    assert inspect.signature(blocking) == inspect.signature(awaited)
    assert "arguments" not in inspect.signature(blocking).parameters
    assert blocking.__doc__ and awaited.__doc__


def test_a_signature_shows_the_result_and_not_the_request():
    assert "remember" in VERBS
    assert inspect.signature(AsyncAgent.remember).return_annotation is str


def test_a_verb_s_request_and_reader_work_with_nothing_sent(agent):
    query = inspect.unwrap(Agent.remember)(agent, "the tide turns at six", pin=True)
    assert (query.keywords["destination_id"], query.keywords["data"]["pin"]) == ("guardian", True)
    assert agent.transport.list_outbox() == []
    assert query.read(PacketBuilder("guardian").with_data(id="n1").build()) == "n1"
    with pytest.raises(CnsError, match="no room"):
        query.read(PacketBuilder("guardian").with_data(error="no room").build())


def test_an_awaited_verb_reads_its_arguments_once(agent):
    asked = []

    class Answered(AsyncAgent):
        async def ask(self, destination_id, message="", **keywords):
            asked.append(keywords)
            return PacketBuilder("ledger").build()

    node = asyncio.run(Answered(agent).record("turn", caused_by=iter(["a", "b"]), wait=5))
    assert [(one["packet_id"], one["data"]["caused_by"]) for one in asked] == [(node, ["a", "b"])]
