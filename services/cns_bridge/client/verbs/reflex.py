"""What an agent says to pincher and nmi."""

from typing import Any

from cns_bridge.client.verbs.base import Verbs
from cns_bridge.contracts.confirm import Confirmation
from cns_bridge.contracts.schemas import CONFIRMATIONS_SCHEMA, TEACH_SCHEMA, VERDICT_SCHEMA
from cns_bridge.protocol.enums import Intent
from cns_bridge.protocol.packet import Packet


class ReflexVerbs(Verbs):
    def sense(self, /, stimulus: str, *, timeout: float | None = 30.0, **keywords: Any) -> Packet:
        """Sends a stimulus and returns the telemetry, the reflex's text, or word that it is novel or refused.

        The answer to a novel stimulus comes later, as ordinary mail with the same correlation id. So does the
        telemetry, after word that the action waits to be confirmed. Takes `send`'s keywords, and raises as
        `ask` does.
        """
        return self.ask("pincher", stimulus, intent=Intent.SENSE, timeout=timeout, **keywords)

    def confirmations(self, *, timeout: float | None = 30.0) -> list[Confirmation]:
        """The actions that wait for this agent's yes, or for human all, with the nearest deadline first."""
        reply = self.ask("nmi", schema=CONFIRMATIONS_SCHEMA, timeout=timeout)
        return list(map(Confirmation.from_dict, reply.body.data["confirmations"]))

    def teach(
        self,
        reflex: str,
        *examples: str,
        action: str | None = None,
        reply: str | None = None,
        timeout: float | None = 60.0,
    ) -> Packet:
        """Teaches a reflex, and returns once it has taken effect. Raises BounceError if pincher refuses."""
        lessons = [{"reflex": reflex, "text": text, "action": action, "reply": reply} for text in examples]
        return self._change(TEACH_SCHEMA, {"lessons": lessons}, timeout)

    def teach_not(self, reflex: str, *texts: str, timeout: float | None = 60.0) -> Packet:
        """Teaches counter-examples: neither they nor what is nearer to them fires the reflex."""
        return self._change(
            TEACH_SCHEMA, {"lessons": [{"reflex": reflex, "not": text} for text in texts]}, timeout
        )

    def slot(self, name: str, *values: str, timeout: float | None = 60.0) -> Packet:
        """Adds up to 1,000 values to a list for slots. "SPOKEN=VALUE" is another way to say one."""
        pairs = (value.partition("=") for value in values)
        entries = [{"list": name, "spoken": spoken, "value": value} for spoken, _, value in pairs]
        return self._change(TEACH_SCHEMA, {"lessons": entries}, timeout)

    def wrong(self, stimulus_id: str, *, timeout: float | None = 60.0) -> Packet:
        """Makes a stimulus that fired a counter-example. Its id is the correlation id of `sense`'s reply."""
        return self._change(VERDICT_SCHEMA, {"id": stimulus_id, "verdict": "wrong"}, timeout)

    def _change(self, schema: str, data: dict[str, Any], timeout: float | None) -> Packet:
        return self.ask("pincher", intent=Intent.COMMAND, schema=schema, data=data, timeout=timeout)
