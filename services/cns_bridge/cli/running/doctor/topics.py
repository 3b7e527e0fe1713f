"""Whether subscribers are missing publications."""

from collections import Counter
from collections.abc import Iterator
from contextlib import closing, suppress

from cns_bridge.bus.fs.database import DamagedError
from cns_bridge.bus.presence.online import mailbox_state
from cns_bridge.bus.topics.store import TopicStore
from cns_bridge.cli.running.doctor.finding import Finding
from cns_bridge.cli.session import Session
from cns_bridge.runtime.settings import Settings


def check_subscribers(session: Session, settings: Settings) -> Iterator[Finding]:
    """Names each subscriber that has had drops, and whose inbox is still full."""
    home, dropped = session.home, Counter[str]()
    with suppress(DamagedError), closing(TopicStore.snapshot(home)) as store:  # another check names damage
        for activity in store.activity().values():
            dropped.update(activity.dropped)
    for name in sorted(filter(home.registry.has, dropped)):
        if mailbox_state(home, home.registry.get(name), 0, 0).waiting >= settings.limits.max_inbox_packets:
            advice = "read it, subscribe with --latest, or unsubscribe"
            detail = (
                f"the inbox of {name} is full, and has missed {dropped[name]:,} of its publications; {advice}"
            )
            yield Finding("topics", "warning", detail)
