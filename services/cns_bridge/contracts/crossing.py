"""The alert that tells a person that a trigger's action did not run, or did not succeed."""

from typing import Any

from cns_bridge.contracts.schemas import CROSSING_SCHEMA
from cns_bridge.protocol.enums import Intent
from cns_bridge.protocol.names import HUMAN


def report(
    words: str, crossing: dict[str, Any], action: str, reason: str, causes: list[str], count: int = 1
) -> dict[str, Any]:
    """Keywords of Agent.send. `crossing` has `trigger`, `topic` and `value`, and `words` says the same.

    If the alert stands for several crossings, those describe the last, and `count` says how many.
    """
    message = f"{words}, but {action} did not succeed: {reason}"
    if count > 1:
        message += f" (the last of {count} crossings that did not run it)"
    return {
        "destination_id": HUMAN,
        "intent": Intent.ALERT,
        "schema": CROSSING_SCHEMA,
        "message": message,
        "data": {**crossing, "action": action, "reason": reason, "count": count, "caused_by": causes},
    }
