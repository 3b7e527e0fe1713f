"""Everything that the console watches, each on a thread of its own. It only looks: no mail is taken."""

import threading
import time
from dataclasses import dataclass, field, replace
from typing import Any, Self

from cns_bridge.bus.dead.replay import Found, dead_letters
from cns_bridge.bus.disk.outlook import Outlook
from cns_bridge.bus.home import Home
from cns_bridge.bus.pools import managing
from cns_bridge.bus.presence import blocks, instances
from cns_bridge.bus.presence.online import MailboxState, mailbox_state
from cns_bridge.client.connection import BusAgent
from cns_bridge.client.jobs.talk import request
from cns_bridge.contracts.confirm import Confirmation
from cns_bridge.contracts.schemas import DISK_SCHEMA
from cns_bridge.integrations.console.watching.asked import Asked
from cns_bridge.integrations.console.watching.meters import Measured, Meters
from cns_bridge.integrations.console.watching.paced import Paced
from cns_bridge.integrations.console.watching.presses import Presses
from cns_bridge.integrations.console.watching.recent import Recent, Traffic
from cns_bridge.integrations.link.state import LinkState, link_states
from cns_bridge.operating.answers import unsettled_questions
from cns_bridge.operating.attention import HumansMail, sorted_out
from cns_bridge.operating.backlogs import Stuck, stuck_agents
from cns_bridge.operating.disk import disk_outlook
from cns_bridge.operating.figures import known_topics
from cns_bridge.operating.reflexes import open_store
from cns_bridge.pincher.records import Review
from cns_bridge.protocol.names import HUMAN, SERVICES
from cns_bridge.runtime import roster
from cns_bridge.runtime.settings import Settings, settings_of

_PASSING = 5.0  # seconds
_HEAVY_FROM, _HEAVY_OVER = 500, 3  # packets a second, in any of so many seconds
_ANSWER_WITHIN = 60.0  # seconds


@dataclass(frozen=True)
class Fleet:
    """`agents` has those that are stuck first, and a service only if mail waits for it."""

    agents: list[MailboxState] = field(default_factory=list)
    stuck: dict[str, Stuck] = field(default_factory=dict)
    online: int = 0
    waiting: int = 0
    pools: list[managing.Pool] = field(default_factory=list)
    links: list[LinkState] = field(default_factory=list)


def _backlog(agent: MailboxState) -> int:
    """Mail that is only passing through does not count, or the rows would never stand still."""
    return agent.waiting if (agent.oldest_seconds or 0) > _PASSING else 0


class Watch:
    """Watches while it is entered."""

    def __init__(self, home: Home) -> None:
        self.home, self.human = home, BusAgent(home, home.own_agent(HUMAN))
        self.settings = Paced("cns.toml", lambda: settings_of(home), Settings(), 3)
        self.settings.refresh()
        recent, meters = Recent(home, self.settings.value), Meters(self.human)
        self.services = Paced("the services", self._services, list[roster.ServiceState]())
        self.disk = Paced[Outlook | None](
            "the disk", lambda: disk_outlook(home, self.settings.value), None, 10
        )
        self.blocked = Paced("the coding agents", self._blocked, dict[str, dict[str, str | None]]())
        self.inbox = Paced("your inbox", self._inbox, HumansMail())
        self.questions = Paced("the questions", lambda: unsettled_questions(home), list[dict[str, Any]]())
        self.reviews = Paced("the reflexes", self._reviews, list[Review]())
        self.dead = Paced("the dead letters", lambda: dead_letters(home), list[Found](), 2)
        self.fleet = Paced("the agents", self._fleet, Fleet(), 2)
        self.traffic = Paced("the journal", recent.read, Traffic([], [], {}))
        self.mood = Paced("the mood", recent.mood, dict[str, Any](), 3)
        self.topics = Paced(
            "the topics", lambda: known_topics(home, self.settings.value), list[dict[str, Any]]()
        )
        self.meters = Paced("the metrics", lambda: meters.read(len(self._requests())), Measured(), 2)
        self._all: list[Paced[Any]] = [one for one in vars(self).values() if isinstance(one, Paced)]
        self.jobs = Asked("the transport", self._jobs)
        self.triggers = Asked("pincher", lambda: self.human.triggers(timeout=_ANSWER_WITHIN))
        self.presses = Presses()
        self._stopping = threading.Event()
        self._threads = [threading.Thread(target=self._keep_fresh, args=[one]) for one in self._all]

    def __enter__(self) -> Self:
        self.refresh()
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._stopping.set()
        self.human.close()
        for thread in self._threads:
            thread.join()
        self.human.close()  # a thread may have looked at the inbox once more

    def refresh(self) -> None:
        for one in self._all:
            one.refresh()

    def troubles(self) -> list[str]:
        return [one.trouble for one in self._all if one.trouble]

    def confirmations(self) -> list[Confirmation]:
        """Those that human may still answer, even if the request was taken from the inbox."""
        found = {one.id: one for one in (*self._requests(), *self.meters.value.confirmations)}
        own = [one for one in found.values() if one.asked == HUMAN]
        self.presses.note_shown(own)
        return [one for one in own if one.id not in self.presses.answers and one.deadline > time.time()]

    def own_questions(self) -> list[dict[str, Any]]:
        return [one for one in self.questions.value if one["tier"] == HUMAN]

    def is_heavy(self) -> bool:
        """Whether there is so much traffic that the console should leave the processor to it."""
        return any(count >= _HEAVY_FROM for _, count in self.traffic.value.rate[-_HEAVY_OVER:])

    def short_disk(self) -> Outlook | None:
        """The outlook, if it needs a person."""
        outlook = self.disk.value
        return outlook if outlook and outlook.shortage else None

    def count(self) -> int:
        """How many things need a person."""
        mail = self.inbox.value
        asked = len(self.confirmations()) + len(self.own_questions()) + len(mail.asked)
        wrong = len(mail.alerts) + len(self.dead.value) + bool(self.short_disk())
        return wrong + asked + len(self.blocked.value) + len(self.reviews.value)

    def _keep_fresh(self, one: Paced[Any]) -> None:
        """What may have a deadline is never put off, nor is the journal, which tells when traffic is heavy."""
        can_wait = one not in (self.inbox, self.questions, self.blocked, self.traffic)
        one.keep_fresh(self._stopping, lambda: can_wait and self.is_heavy(), paced=one is not self.traffic)

    def _inbox(self) -> HumansMail:
        """While the disk has a card of its own, the poller's alerts about it are other mail."""
        mail = sorted_out(self.human.reader.waiting())
        if not self.short_disk():
            return mail
        told = [one for one in mail.alerts if (one[1].sender, one[1].body.schema) == ("poller", DISK_SCHEMA)]
        return replace(
            mail, alerts=[one for one in mail.alerts if one not in told], others=told + mail.others
        )

    def _blocked(self) -> dict[str, dict[str, str | None]]:
        profiles = {name: instances.profile(self.home.path, name) for name in blocks.names(self.home.path)}
        return {name: profile for name, profile in profiles.items() if profile["activity"] == "blocked"}

    def _jobs(self) -> dict[str, Any]:
        return self.human.carry_out(request(self.human, {"do": "overview"}, _ANSWER_WITHIN))

    def _requests(self) -> list[Confirmation]:
        return [Confirmation.from_dict(packet.data) for _, packet in self.inbox.value.requests]

    def _services(self) -> list[roster.ServiceState]:
        return roster.states(self.home, roster.wanted(self.home, self.settings.value))

    def _reviews(self) -> list[Review]:
        with open_store(self.home) as store:
            return store.reviews()

    def _fleet(self) -> Fleet:
        home, settings = self.home, self.settings.value
        window = settings.poller.presence_seconds
        states = (mailbox_state(home, record, time.time(), window) for record in home.registry.all())
        agents = [one for one in states if one.name not in SERVICES or one.waiting]
        stuck = stuck_agents(home, agents, settings.limits)
        blocked = self.blocked.value
        agents.sort(
            key=lambda one: (
                one.name not in stuck,
                one.name not in blocked,
                one.reachable,
                -_backlog(one),
                not one.online,
            )
        )
        return Fleet(
            agents,
            {one.name: stuck[one.name] for one in agents if one.name in stuck},
            sum(one.online for one in agents),
            sum(one.waiting for one in agents),
            [managing.get(home, name) for name in managing.names(home)],
            link_states(home),
        )
