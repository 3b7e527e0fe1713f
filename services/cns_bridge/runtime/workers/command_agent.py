"""An agent that is a command: the message goes to its standard input, and its output is the reply."""

import codecs
import re

from cns_bridge.bus.mailbox.reader import Claim
from cns_bridge.client.connection import BusAgent
from cns_bridge.client.jobs.running import current_job
from cns_bridge.client.sender import replying_to
from cns_bridge.errors import PacketError, WorkFailed
from cns_bridge.protocol import lineage
from cns_bridge.protocol.text import decode_text
from cns_bridge.runtime.settings.agents import AgentSettings
from cns_bridge.runtime.workers.hosted_agent import HostedAgent, Observer, WorkCancelled
from cns_bridge.runtime.workers.process import run_command
from cns_bridge.runtime.workers.progress_file import progress_file

_PLAIN_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,127}")


class CommandAgent(HostedAgent):
    def __init__(self, agent: BusAgent, settings: AgentSettings, observe: Observer | None = None) -> None:
        super().__init__(agent, settings.workers, observe, settings.retries)
        self._settings = settings

    def handle(self, claim: Claim) -> str:
        settings, packet, job = self._settings, claim.packet, current_job()
        text = packet.to_json() if settings.input == "packet" else packet.body.message
        limit = self.agent.home.settings.limits.max_packet_bytes
        decoder = codecs.getincrementaldecoder("utf-8-sig")("replace")
        with progress_file(job.progress) as (path, pipes, group):
            outcome = run_command(
                settings.run,
                text.encode(errors="replace"),
                timeout=settings.timeout,
                max_output=limit,
                environment={**self._environment(claim), "CNS_PROGRESS": path},
                directory=settings.directory,
                cancel=lambda: self.should_cancel() or job.cancelled,
                on_output=(lambda chunk: job.show(decoder.decode(chunk))) if job.is_followed else None,
                pipes=pipes,
                group=group,
            )
        job.show(decoder.decode(b"", final=True))
        if outcome.cancelled:
            raise WorkCancelled
        if len(outcome.stdout) > limit:
            with replying_to(packet):
                raise PacketError(outcome.reason)
        if outcome.problem:
            raise WorkFailed(outcome.reason)
        return decode_text(outcome.stdout, only_utf8=True, errors="replace").rstrip("\r\n")

    def _environment(self, claim: Claim) -> dict[str, str]:
        header = claim.packet.header
        return {
            "CNS_HOME": str(self.agent.home.path),
            "CNS_AGENT": self.agent.author,
            "CNS_FROM": header.origin_id if _PLAIN_ID.fullmatch(header.origin_id) else "",
            "CNS_ATTEMPT": str(claim.attempt),
            "CNS_INTENT": header.intent,
            "CNS_PACKET_ID": header.packet_id if _PLAIN_ID.fullmatch(header.packet_id) else "",
            **lineage.as_environment(header.packet_id),
        }
