"""examples/pydantic_agent.py, against the scripted model."""

import sys
import threading

import pytest

from tests.integrations.model.chat_server import ChatServer, stream
from tests.support import PATIENCE, ROOT

pytest.importorskip("pydantic_ai")


def test_it_streams_and_its_tool_is_not_run_again_after_a_kill(own_crew):
    bus, asked, go = own_crew.bus.start("transport"), [], threading.Event()
    own_crew.serve(bus.connect("sounder"), lambda packet: asked.append(packet.text) or "12 m")
    bus.record("pilot")
    function = {"name": "depth", "arguments": '{"place": "harbour"}'}
    call = stream({"tool_calls": [{"index": 0, "id": "1", "type": "function", "function": function}]})
    with ChatServer() as server:
        server.script = [call, stream("It is ", go.wait), call, stream("Twelve ", "metres.")]
        command = sys.executable, ROOT / "examples/pydantic_agent.py", server.url, "tiny"
        pilot, job = bus.spawn(*command), bus.connect("asker").start("pilot", "How deep is the harbour?")
        updates = job.updates(PATIENCE)
        assert next(updates).text == "It is "
        pilot.kill()
        go.set()
        bus.spawn(*command)
        assert [one.text or one.kind for one in updates] == ["restart", "Twelve ", "metres."]
    assert (job.result(PATIENCE).text, asked) == ("Twelve metres.", ["harbour"])
    assert server.requests[-1].body["messages"][-1]["content"] == "12 m"
