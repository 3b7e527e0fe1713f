"""What becomes of a matched stimulus. No I/O, and the time is handed in."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from cns_bridge.pincher.records import Reflex
from cns_bridge.runtime.settings.actions import ActionSettings

Outcome = Literal["fired", "replied", "asked", "novel", "refused"]
OUTCOMES: tuple[Outcome, ...] = ("fired", "replied", "asked", "novel", "refused")


@dataclass(frozen=True)
class Decision:
    """`reason` is given when the stimulus matched and yet does not fire."""

    outcome: Outcome
    reason: str = ""


def staleness(first_seen: float | None, ready_since: float, now: float, max_age: float) -> str:
    """Why the stimulus is too old to act on, or nothing if it is fresh."""
    if first_seen is None:
        return "it waited through an outage of the transport, so it is too old to fire"
    if first_seen < ready_since:
        return "it waited through an outage of pincher, so it is too old to fire"
    if now - first_seen > max_age:
        return f"it waited {now - first_seen:.3g} s, past the maximum age of {max_age:g} s"
    return ""


def decide(
    reflex: Reflex | None,
    sender: str,
    stale: str,
    actions: Mapping[str, ActionSettings],
    nmi_online: bool,
    confidence: float = 1.0,
    taught: bool = True,
) -> Decision:
    """`reflex` is None if the stimulus is novel.

    A refusal comes before any escalation, so that waiting gains a sender nothing.
    """
    if reflex is None:
        return Decision("novel")
    if name := reflex.action:
        if name not in actions:
            return Decision("refused", f"the action {name!r} is no longer declared in cns.toml")
        if not actions[name].allows(sender):
            return Decision(
                "refused", f"{sender} is not allowed to fire {name!r}; add it to allow under [actions.{name}]"
            )
        if doubt := actions[name].doubt(name, confidence, taught):
            return Decision("novel", doubt)
    if stale:
        return Decision("novel", stale)
    if reflex.reply:
        return Decision("replied")
    if not nmi_online:
        return Decision("novel", "nmi is not running, so nothing can fire; see 'cns status'")
    return Decision("fired")
