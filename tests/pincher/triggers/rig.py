"""Declares triggers, and asks a running pincher how they stand."""

import json

from tests.support import PATIENCE


def trigger(name, action="horn", **settings):
    lines = {"topic": name, "action": action, **settings}
    return f"[triggers.{name}]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in lines.items())


def phases(agent):
    """The answer comes after all that the agent has published."""
    return agent.ask("pincher", schema="cns/state/v1", timeout=PATIENCE).data["triggers"]
