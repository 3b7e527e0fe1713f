"""Agent names, and the names and schemas that the bus itself uses."""

import re
from collections.abc import Iterable

from cns_bridge.errors import AgentNameError

HUMAN = "human"
HERMES = "hermes"
TRANSPORT = "transport"
A2A = "a2a"  # as which callers over A2A speak
EVERYONE = "*"
SERVICES = ("transport", "poller", "escalator", "ledger", "guardian", "nmi", "pincher")
NOTIFY_COMMAND = "notify.command"
_ACTION_PREFIX = "action."
REFLEX_SERVICES = frozenset(("pincher", "nmi"))  # through which a stimulus becomes an action

BOUNCE_SCHEMA = "cns/bounce/v1"
RECEIPT_SCHEMA = "cns/receipt/v1"
LOOSE_SCHEMA = "cns/loose/v1"

_NAME = re.compile(r"[a-z0-9][a-z0-9._-]{0,63}")
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com[0-9]|lpt[0-9])(\..*)?")


def is_legal(name: str) -> bool:
    """Whether a lower-case name may be an agent's."""
    return bool(_NAME.fullmatch(name)) and not name.endswith(".") and not _WINDOWS_DEVICE.fullmatch(name)


def legal_name(name: str) -> str:
    """`name` in lower case, or AgentNameError."""
    if not is_legal(name.lower()):
        raise AgentNameError(
            f"{name!r:.80} is not a legal agent name: use up to 64 letters, digits, '.', '_' and '-', start "
            "with a letter or digit, do not end with '.', and avoid Windows device names such as 'nul'"
        )
    return name.lower()


def name_of_action(action: str) -> str:
    """The agent that an action's command speaks as."""
    return _ACTION_PREFIX + re.sub(r"[^a-z0-9_-]", "-", action.lower())[: 64 - len(_ACTION_PREFIX)]


def is_a_commands(name: str) -> bool:
    """Whether it is a name that the bus gives to a command that it runs."""
    return name == NOTIFY_COMMAND or name.startswith(_ACTION_PREFIX)


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A clause that offers the nearest known word, or nothing if none is near."""
    from difflib import get_close_matches

    nearest = get_close_matches(word[:100].lower(), list(known), n=1, cutoff=0.55)
    return f" (did you mean {nearest[0]!r}?)" if nearest else ""
