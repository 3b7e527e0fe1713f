"""What an agent says to pincher and nmi."""

from typing import Any

from cns_bridge.client.verbs.base import Query, the_packet, verb
from cns_bridge.contracts.confirm import Confirmation
from cns_bridge.contracts.schemas import (
    CONFIRMATIONS_SCHEMA,
    REFLEX_UNDO_SCHEMA,
    TEACH_SCHEMA,
    VERDICT_SCHEMA,
)
from cns_bridge.protocol import lineage
from cns_bridge.protocol.enums import Intent
from cns_bridge.protocol.packet import Packet


class ReflexVerbs:
    @verb
    def sense(self, /, stimulus: str, *, timeout: float | None = 30.0, **keywords: Any) -> Query[Packet]:
        """Sends a stimulus and returns the telemetry, the reflex's text, or word that it is novel or refused.

        The answer to a novel stimulus comes later, as ordinary mail with the same correlation id. So does the
        telemetry, after word that the action waits to be confirmed. With a `thread`, the reply may be a question:
        its `outcome` is "asked", and the next stimulus in that thread answers it. Takes `send`'s keywords, and
        raises as `ask` does.
        """
        keywords["data"] = lineage.inherited(keywords.get("data") or {})
        return Query(the_packet, "pincher", stimulus, intent=Intent.SENSE, timeout=timeout, **keywords)

    @verb
    def confirmations(self, *, timeout: float | None = 30.0) -> Query[list[Confirmation]]:
        """The actions that wait for this agent's yes, or for human all, with the nearest deadline first."""

        def read(reply: Packet) -> list[Confirmation]:
            return [Confirmation.from_dict(one) for one in reply.body.data["confirmations"]]

        return Query(read, "nmi", schema=CONFIRMATIONS_SCHEMA, timeout=timeout)

    @verb
    def teach(
        self,
        reflex: str,
        *examples: str,
        action: str | None = None,
        reply: str | None = None,
        yes: bool = False,
        timeout: float | None = 60.0,
    ) -> Query[Packet]:
        """Teaches a reflex, and returns once it has taken effect. Raises BounceError if pincher refuses.

        Without `yes`, it refuses to take another reflex's last example, or to replace an action by a reply. The
        reply's data has `lost`, in sentences, and `change` for `undo_reflex`.
        """
        lessons = [{"reflex": reflex, "text": text, "action": action, "reply": reply} for text in examples]
        return _change(TEACH_SCHEMA, {"lessons": lessons, "yes": yes}, timeout)

    @verb
    def teach_not(self, reflex: str, *texts: str, timeout: float | None = 60.0) -> Query[Packet]:
        """Teaches counter-examples: neither they nor what is nearer to them fires the reflex."""
        return _change(
            TEACH_SCHEMA, {"lessons": [{"reflex": reflex, "not": text} for text in texts]}, timeout
        )

    @verb
    def slot(self, name: str, *values: str, timeout: float | None = 60.0) -> Query[Packet]:
        """Adds up to 1,000 values to a list for slots. "SPOKEN=VALUE" is another way to say one."""
        pairs = (value.partition("=") for value in values)
        entries = [{"list": name, "spoken": spoken, "value": value} for spoken, _, value in pairs]
        return _change(TEACH_SCHEMA, {"lessons": entries}, timeout)

    @verb
    def wrong(self, stimulus_id: str, *, timeout: float | None = 60.0) -> Query[Packet]:
        """Makes a stimulus that fired a counter-example. Its id is the correlation id of `sense`'s reply."""
        return _change(VERDICT_SCHEMA, {"id": stimulus_id, "verdict": "wrong"}, timeout)

    @verb
    def undo_reflex(self, change: int | None = None, *, timeout: float | None = 60.0) -> Query[Packet]:
        """Takes back a change to the reflexes or the lists: that one, or else this agent's last."""
        return _change(REFLEX_UNDO_SCHEMA, {"change": change, "yes": True}, timeout)


def _change(schema: str, data: dict[str, Any], timeout: float | None) -> Query[Packet]:
    return Query(the_packet, "pincher", intent=Intent.COMMAND, schema=schema, data=data, timeout=timeout)
