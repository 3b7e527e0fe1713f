"""The bus as a conversation agent, against the wyoming library's own client."""

import asyncio
import socket

import psutil
import pytest

pytest.importorskip("wyoming")

from wyoming.asr import Transcript
from wyoming.client import AsyncTcpClient
from wyoming.info import Describe, Info

from cns_bridge.runtime import control
from tests.nmi.rig import action, starts
from tests.support import PATIENCE, Bus, free_port

SETTINGS = (
    action("light", "echo >> light; echo Lit.", allow=["wyoming"])
    + action("door", "echo >> door", allow=["wyoming"], confirm="sender", confirm_seconds="1h")
    + action("pump", "echo >> pump", allow=["*"])
    + action("fan", "exit 1", allow=["wyoming"])
    + '[[rules]]\nmatch = "tide"\nreply = "At six."\n[pincher]\nmax_age = 600\n'
    + '[tiers.small]\nagent = "model"\n'
)


@pytest.fixture(scope="module")
def house(tmp_path_factory):
    with Bus(tmp_path_factory.mktemp("assist") / "home") as bus:
        bus.port = free_port()
        bus.configure(f"{SETTINGS}[wyoming]\nport = {bus.port}\nwait = {PATIENCE}")
        control.prepare(bus.home)
        bus.record("model")
        human = bus.start("transport", "nmi", "pincher", "escalator", "wyoming").connect("human")
        human.slot("area", "kitchen", "hall")
        human.teach("light", "turn on the {area} light", action="light")
        for name, text in (("door", "unlock the door"), ("pump", "start the pump"), ("fan", "start the fan")):
            human.teach(name, text, action=name)
        yield bus


def exchange(bus, request):
    async def once():
        async with AsyncTcpClient("127.0.0.1", bus.port) as client:
            await client.write_event(request.event())
            return await asyncio.wait_for(client.read_event(), PATIENCE)

    return asyncio.run(once())


def say(bus, text, conversation="one"):
    answer = exchange(bus, Transcript(text, {"conversation_id": conversation}, "en"))
    return answer.type, answer.data["text"], answer.data.get("continue_conversation", False)


def test_it_describes_itself_and_listens_only_on_loopback(house):
    (program,) = Info.from_event(exchange(house, Describe())).handle
    assert program.installed and program.models[0].installed
    sockets = psutil.Process(house.running["wyoming"].pid).net_connections()
    assert {one.laddr.ip for one in sockets} == {"127.0.0.1"}


def test_a_question_is_answered_only_in_its_own_conversation_and_outlasts_a_restart(house):
    assert say(house, "turn on the light", "a") == ("handled", "Which area?", True)
    assert say(house, "when is the tide", "b") == ("handled", "At six.", False)
    house.kill("wyoming")
    house.start("wyoming")
    assert say(house, "the kitchen", "a") == ("handled", "Lit.", False)
    assert starts(house, "light") == 1


def test_the_speaker_confirms_an_action_that_asks_its_sender(house):
    asked = "handled", "Say yes to confirm: door?", True
    assert [say(house, text, "c") for text in ("unlock the door", "no")] == [
        asked,
        ("handled", "Cancelled.", False),
    ]
    assert [say(house, text, "c") for text in ("unlock the door", "Yes.")] == [
        asked,
        ("handled", "Done.", False),
    ]
    assert starts(house, "door") == 1


def test_what_is_refused_or_fails_is_not_handled_and_no_reason_is_spoken(house):
    assert say(house, "start the pump", "d") == ("not-handled", "I cannot do that.", False)
    assert say(house, "start the fan", "x" * 999) == ("not-handled", "That did not work.", False)
    assert say(house, " ", "d")[0] == "not-handled" and not starts(house, "pump")


@pytest.mark.parametrize(
    "junk", [b"POST / HTTP/1.1\r\n", b"[]\n", b"{}\n", b'{"type": "transcript", "data_length": 999999999}\n']
)
def test_what_is_not_wyoming_ends_only_its_own_connection(house, junk):
    with socket.create_connection(("127.0.0.1", house.port), PATIENCE) as connection:
        connection.sendall(junk)
        assert connection.recv(1) == b""
    assert exchange(house, Describe()).type == "info"
