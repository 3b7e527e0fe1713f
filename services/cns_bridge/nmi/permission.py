"""Whether an action's settings let an order run it. Each check gives the reason why not, or nothing."""

from cns_bridge.nmi.orders import Order
from cns_bridge.runtime.settings.actions import ActionSettings

MAX_ATTEMPTS = 3


def forbidden(order: Order, action: ActionSettings) -> str:
    is_the_settings_own = order.crossing and order.sender == order.origin  # a silence, or a schedule's turn
    if not (is_the_settings_own or action.allows(order.sender)):
        return (
            f'{order.sender} may not fire {order.action}; add "{order.sender}" to allow under '
            f"[actions.{order.action}] in cns.toml"
        )
    if order.crossing and action.confirm == "sender":
        return f'{order.action} has confirm = "sender", which a trigger cannot give'
    if order.asked and (confirmer := action.confirmer(order.sender)) not in (None, order.asked):
        return f"{order.action} must now be confirmed by {confirmer}, and it was {order.asked} who was asked"
    return ""


def unsure(order: Order, action: ActionSettings) -> str:
    """Pulses, triggers and schedules name their action, so only a match or a model's choice can be unsure."""
    if order.cause in ("pulse", "trigger", "schedule"):
        return ""
    confidence = order.match["confidence"]
    return action.doubt(
        str(order.action), confidence if type(confidence) in (int, float) else 0, order.taught
    )


def may_repeat(order: Order, action: ActionSettings) -> bool:
    """After a crash that left its end unknown. One yes is good for one start."""
    if action.confirm or forbidden(order, action) or unsure(order, action):
        return False
    # What nmi sends for an action has one id however often it is sent, so it is routed once.
    return (action.idempotent or action.needs_no_program) and order.attempts < MAX_ATTEMPTS
