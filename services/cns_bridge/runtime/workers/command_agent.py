"""An agent that is a command: the message goes to its standard input, and its output is the reply."""

import re
from collections.abc import Callable

from cns_bridge.bus.mailbox.reader import Claim
from cns_bridge.client.connection import BusAgent
from cns_bridge.protocol.enums import Intent
from cns_bridge.runtime.settings.agents import AgentSettings
from cns_bridge.runtime.workers.process import run_command
from cns_bridge.runtime.workers.threads import ReplyTooLarge, WorkCancelled, Workers, WorkFailed

_PLAIN_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,127}")


class CommandAgent(Workers):
    def __init__(
        self, agent: BusAgent, settings: AgentSettings, observe: Callable[[str, float], None] | None = None
    ) -> None:
        super().__init__(agent, settings.workers, observe, settings.retries)
        self._settings = settings

    def work(self, claim: Claim) -> None:
        packet, header, agent, settings = claim.packet, claim.packet.header, self.agent, self._settings
        text = packet.to_json() if settings.input == "packet" else packet.body.message
        limit = agent.home.settings.limits.max_packet_bytes
        outcome = run_command(
            settings.run,
            text.encode(errors="replace"),
            timeout=settings.timeout,
            max_output=limit,
            environment={
                "CNS_HOME": str(agent.home.path),
                "CNS_AGENT": agent.author,
                "CNS_FROM": header.origin_id if _PLAIN_ID.fullmatch(header.origin_id) else "",
                "CNS_ATTEMPT": str(claim.attempt),
                "CNS_INTENT": header.intent,
                "CNS_PACKET_ID": header.packet_id if _PLAIN_ID.fullmatch(header.packet_id) else "",
            },
            directory=settings.directory,
            cancel=self.should_cancel,
        )
        if outcome.cancelled:
            raise WorkCancelled
        if len(outcome.stdout) > limit:
            raise ReplyTooLarge(outcome.reason)
        if outcome.problem:
            raise WorkFailed(outcome.reason)
        # Answering an answer would set two command agents talking to each other for ever.
        if header.intent != Intent.RESPONSE and not packet.topic:
            self.reply(packet, outcome.stdout.decode(errors="replace").rstrip("\r\n"))
