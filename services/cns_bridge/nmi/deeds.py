"""What an action that needs no program comes to for one order: the packet that it sends, or the words that it says.

No I/O. What cannot be filled in, or is not allowed, raises PacketError before anything has happened.
"""

from dataclasses import dataclass, field
from typing import Any

from cns_bridge.bus.topics.rules import Rules
from cns_bridge.contracts.filling import (
    MissingValueError,
    Values,
    fill_data,
    fill_mqtt_name,
    fill_text,
    fill_topic,
)
from cns_bridge.contracts.schemas import LAST_SCHEMA, MQTT_PUBLISH_SCHEMA
from cns_bridge.contracts.telemetry import Status
from cns_bridge.nmi.orders import Letter, Order
from cns_bridge.nmi.results import ActionResult
from cns_bridge.protocol import envelope, lineage
from cns_bridge.protocol.enums import Intent
from cns_bridge.protocol.names import HUMAN, TRANSPORT, name_of_action
from cns_bridge.protocol.packet import Packet
from cns_bridge.runtime.settings.actions import ActionSettings
from cns_bridge.runtime.settings.mqtt import NAME as BRIDGE

_INTENT_FOR = {HUMAN: Intent.ALERT, "pincher": Intent.SENSE}


@dataclass(frozen=True)
class Deed:
    """With a `speaker`, that agent sends `letter`, and the deed is done. Otherwise nmi does, and awaits the answer.

    `result` is how it ends if all goes well.
    """

    letter: Letter
    speaker: str | None = None
    result: ActionResult = field(default_factory=ActionResult)


def deed_for(order: Order, action: ActionSettings, rules: Rules) -> Deed:
    values = _values_of(order)
    if action.read:
        topic = fill_topic(action.read, values)
        rules.check_subscribe(order.sender, topic)
        purpose = f"read {order.attempts}"
        return Deed(order.letter(purpose, TRANSPORT, Intent.QUERY, LAST_SCHEMA, "", {"topic": topic}))
    message, data = fill_text(action.message or "", values), fill_data(action.data or {}, values)
    say, speaker = fill_text(action.say or "", values) or None, name_of_action(str(order.action))
    if action.mqtt:
        name = fill_mqtt_name(action.mqtt, values)
        asked = {"name": name, "data": data, "retain": action.retain, "caused_by": [order.packet_id]}
        letter = order.letter("deed", BRIDGE, Intent.COMMAND, MQTT_PUBLISH_SCHEMA, message, asked)
        # A lamp must go off however late that is. Any other command is stale once nmi has given up on it.
        letter["ttl"] = None if order.is_timer else action.timeout
        return Deed(letter, None, ActionResult(data={"mqtt": name}, say=say))
    data = lineage.marked(data, order.packet_id, order.depth)
    if action.publish:
        topic = fill_topic(action.publish, values)
        rules.check_publish(speaker, topic)
        data = envelope.wrap(data, publish=topic, retain=action.retain or None)
        letter = order.letter("deed", TRANSPORT, Intent.SENSE, None, message, data)
        return Deed(letter, speaker, ActionResult(data={"topic": topic}, say=say))
    to = str(action.send)
    letter = order.letter("deed", to, _INTENT_FOR.get(to, Intent.COMMAND), None, message, data)
    return Deed(letter, speaker, ActionResult(say=say))


def said_of(order: Order, action: ActionSettings, answer: Packet) -> ActionResult:
    """What a `read` says, given the transport's answer."""
    values, said = _values_of(order), envelope.of(answer.body.data)
    topic = fill_topic(str(action.read), values)
    if "published" not in said:
        return _lacking(f"there is no value for {topic}", topic)
    own = {"topic": topic, "message": answer.text or None, "data": answer.data or None}
    own["value"] = answer.text.strip() or answer.data
    try:
        say = fill_text(action.say or "{value}", {**values, **answer.data, **own, **order.slots})
    except MissingValueError as error:
        return _lacking(f"the last value of {topic} has no {error.name}", topic)
    age = None if said.get("untimed") else answer.age or 0.0
    is_old = age is None or age > action.old_after
    if is_old:
        say += "" if say.endswith((".", "!", "?")) else "."
        say += " That value may be old." if age is None else f" That value is {_spoken(age)} old."
    return ActionResult.reported(
        {"topic": topic, "message": answer.text, "data": answer.data, "age": age, "old": is_old, "say": say}
    )


def _lacking(reason: str, topic: str) -> ActionResult:
    """No failure, which would put the Claw in Error. A topic's name is not fit to be spoken."""
    return ActionResult(Status.PARTIAL_SUCCESS, reason, {"topic": topic}, say="I have no value for that.")


def _values_of(order: Order) -> Values:
    """A key of the reading never hides what the bus itself says, such as `topic`."""
    reading, topic = order.reading or {}, order.crossing.get("topic")
    own: dict[str, Any] = {"sender": order.sender, "stimulus": order.pulse.stimulus}
    if topic:
        own["words"] = topic.split(".")
    if reading.get("message"):
        own["message"] = reading["message"]
    if data := reading.get("data"):
        own["data"] = data
    return {**(data or {}), **own, **order.crossing, **order.slots}


def _spoken(seconds: float) -> str:
    for unit, size in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds:.0f} seconds" if seconds >= 1.5 else "a second"
