"""Drives a running nmi as a user, or as pincher, would."""

import json
import time

from cns_bridge.nmi import PULSE_SCHEMA, ReasoningPulse
from cns_bridge.protocol.ids import new_id
from tests.support import PATIENCE


def action(name, script, **settings):
    """An action that is a shell script, run in the home."""
    lines = {"run": ["sh", "-c", f'cd "$CNS_HOME"; {script}'], "timeout": PATIENCE, **settings}
    return f"[actions.{name}]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in lines.items())


def held(name, **settings):
    """An action that notes each start in the file `name`, and ends once the file `go` exists."""
    return action(name, f"echo >> {name}; until [ -e go ]; do sleep 0.05; done", **settings)


def starts(bus, name):
    path = bus.path / name
    return path.read_text().count("\n") if path.exists() else 0


def pulse(agent, intent, **fields):
    data = ReasoningPulse(intent, **fields).to_dict()
    return agent.ask("nmi", data=data, intent="command", schema=PULSE_SCHEMA, timeout=PATIENCE).body.data


def send_pulse(agent, intent, **fields):
    return agent.send(
        "command", ReasoningPulse(intent, **fields).to_dict(), destination_id="nmi", schema=PULSE_SCHEMA
    )


def fire(pincher, action=None, sender="human", lasts=PATIENCE, **fields):
    data = {
        "reflex": "stop",
        "action": action,
        "stimulus": "halt; $(now)",
        "confidence": 0.9,
        "match": "exact",
        "sender": sender,
        "stimulus_id": new_id(),
        "expires": time.time() + lasts,
        **fields,
    }
    return pincher.send("command", data, destination_id="nmi", schema="cns/reflex/v1")


def state(agent):
    return agent.ask("nmi", schema="cns/state/v1", timeout=PATIENCE).body.data


def heard(agent):
    packet = agent.receive(PATIENCE)
    assert packet, f"{agent.agent_id} heard nothing"
    return packet
