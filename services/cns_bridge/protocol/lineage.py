"""What led to a packet that an action makes: the command behind it, and how many rules came before.

nmi gives both to an action's command in its environment. Whatever that sends takes the cause from there, and
`publish` and `sense` take the depth, so that a loop is stopped even if it runs through a script.
"""

import os
from typing import Any

from cns_bridge.protocol import envelope

DEEPEST_CHAIN = 8  # of rules, each set off by what the one before sent
TOO_DEEP = f"{DEEPEST_CHAIN} rules in a row have each set off the next, so one may be feeding itself"

_CAUSE, _DEPTH = "CNS_CAUSE", "CNS_DEPTH"


def as_environment(cause: str, depth: int | None = None) -> dict[str, str]:
    """A sender may put any text in an id, and an environment does not take all."""
    return {_CAUSE: cause if cause.isprintable() else "", _DEPTH: "" if depth is None else str(depth)}


def marked(data: dict[str, Any], cause: str | None, depth: int) -> dict[str, Any]:
    return envelope.wrap(data, cause=cause if envelope.is_name(cause) else None, depth=depth or None)


def inherited(data: dict[str, Any]) -> dict[str, Any]:
    """`data`, with the depth if this process is an action's command."""
    return marked(data, None, int(_OWN_DEPTH)) if _OWN_DEPTH.isdecimal() else data


OWN_CAUSE, _OWN_DEPTH = os.environ.get(_CAUSE), os.environ.get(_DEPTH, "")
