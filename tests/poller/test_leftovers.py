"""The poller removes the replies that were only for a call that has gone."""

from contextlib import suppress

from cns_bridge import Packet
from cns_bridge.contracts.jobs import JobKey, step_id
from tests.support import until


def test_only_what_no_call_waits_for_and_no_reader_would_be_given_is_removed(routing):
    asker, worker = routing.connect("asker"), routing.connect("worker")
    inbox = routing.record("asker").inbox
    gone, awaited = (step_id(JobKey("boss", "job", "asker"), name, 0) for name in ("gone", "awaited"))

    def texts():
        with suppress(FileNotFoundError):
            return sorted(Packet.from_json(file.read_text()).text for file in inbox.glob("*.uscp.json"))

    with asker.reader.expect(awaited):
        for text, ask in (("awaited", awaited), ("mail", "plain"), ("gone", gone)):
            worker.tell("asker", text, intent="response", correlation_id=ask)
        until(lambda: texts() == ["awaited", "gone", "mail"])
        routing.start("poller")
        until(lambda: texts() == ["awaited", "mail"])
    until(lambda: texts() == ["mail"])
