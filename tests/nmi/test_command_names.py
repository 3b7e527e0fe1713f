"""A command that the bus runs does not speak as `human`."""

import json

from cns_bridge.protocol.names import is_legal, name_of_action
from tests.support import CNS, PATIENCE


def test_actions_and_the_notify_command_have_names_of_their_own(bus):
    bus.configure(f"""
        [actions.pump]
        run = {json.dumps([CNS, "send", "ann", "pumping"])}
        [actions.told]
        run = {json.dumps([CNS, "send", "ann", "told", "--as", "ann"])}
        [nmi]
        bindings = {{ interact = "pump", observe = "told" }}
        [escalator]
        notify = {json.dumps([CNS, "send", "ann", "look"])}
    """)
    ann = bus.start("transport", "nmi", "escalator").connect("ann")
    for intent, sender in {"interact": "action.pump", "observe": "ann"}.items():
        bus.cns("pulse", intent)
        assert ann.receive(PATIENCE).sender == sender
    assert not bus.home.registry.has("action.told")
    ann.tell("human", "news")
    assert ann.receive(PATIENCE).sender == "notify.command"


def test_every_action_has_a_legal_name():
    assert all(is_legal(name_of_action(action)) for action in ("Lamp On", "é", "x" * 99, "a."))
