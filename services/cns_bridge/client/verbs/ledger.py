"""Puts an agent's own decisions on record, and asks the ledger what led to what."""

from collections.abc import Callable, Iterable
from typing import Any

from cns_bridge.client.verbs.base import (
    Query,
    Request,
    Result,
    its_data,
    nothing,
    verb,
)
from cns_bridge.contracts.schemas import DECISION_SCHEMA, EDGE_SCHEMA, ERASE_SCHEMA, TRACE_SCHEMA
from cns_bridge.protocol.enums import Intent
from cns_bridge.protocol.ids import new_id
from cns_bridge.protocol.packet import Packet

LEDGER = "ledger"

Step = Packet | str


def _id_of(step: Step) -> str:
    return step.header.packet_id if isinstance(step, Packet) else step


class LedgerVerbs:
    @verb
    def record(
        self,
        decision_type: str,
        summary: str = "",
        *,
        caused_by: Step | Iterable[Step] = (),
        parent_id: Step | None = None,
        input: str = "",
        output: str = "",
        confidence: float = 1.0,
        metadata: dict[str, Any] | None = None,
        node_id: str | None = None,
        wait: float = 0,
    ) -> Request[str]:
        """Records a decision, and returns its id. `parent_id` and `caused_by` name packets or decisions.

        A refusal comes back as a bounce. With `wait`, this waits that many seconds for the ledger's
        verdict, and a refusal raises BounceError.
        """
        causes = [caused_by] if isinstance(caused_by, Packet | str) else list(caused_by)
        packet_id = new_id()
        data = {
            "node_id": node_id or packet_id,
            "decision_type": decision_type,
            "input": input,
            "output": output,
            "confidence": confidence,
            "metadata": metadata or {},
            "caused_by": [_id_of(cause) for cause in ([parent_id, *causes] if parent_id else causes)],
        }
        return _to_ledger(
            lambda _: node_id or packet_id, DECISION_SCHEMA, summary or output, data, packet_id, wait
        )

    @verb
    def record_edge(
        self, source: Step, target: Step, edge_type: str = "caused", weight: float = 1.0, *, wait: float = 0
    ) -> Request[None]:
        """Records that one packet or decision led to another. Refusals and `wait` are as for `record`."""
        data = {"source": _id_of(source), "target": _id_of(target), "type": edge_type, "weight": weight}
        return _to_ledger(nothing, EDGE_SCHEMA, "", data, new_id(), wait)

    @verb
    def trace(self, step: Step, *, limit: int = 500, timeout: float | None = 30.0) -> Query[dict[str, Any]]:
        """What `cns trace --json` prints. Raises BounceError if the id is not on record."""
        data = {"id": _id_of(step), "limit": limit}
        return Query(its_data, LEDGER, data=data, schema=TRACE_SCHEMA, timeout=timeout)

    @verb
    def erase(self, *steps: Step, timeout: float | None = 600.0) -> Query[dict[str, Any]]:
        """Removes these packets' content from the whole home, and gives what `cns ledger erase --json` prints.

        `human` may erase any packet, and another agent those that it sent. A refusal raises BounceError.
        """
        data = {"ids": [_id_of(step) for step in steps]}
        return Query(its_data, LEDGER, data=data, schema=ERASE_SCHEMA, timeout=timeout)


def _to_ledger(
    read: Callable[[Packet], Result],
    schema: str,
    message: str,
    data: dict[str, Any],
    packet_id: str,
    wait: float,
) -> Request[Result]:
    if wait:
        return Query(read, LEDGER, message, data=data, schema=schema, packet_id=packet_id, timeout=wait)
    return Request(read, LEDGER, message, intent=Intent.SENSE, data=data, schema=schema, packet_id=packet_id)
