"""Everything that the console watches, each on a thread of its own. It only looks: no mail is taken."""

import threading
import time
from dataclasses import dataclass, field
from typing import Any, Self

from cns_bridge.bus.dead.replay import Found, dead_letters
from cns_bridge.bus.home import Home
from cns_bridge.bus.pools import managing
from cns_bridge.bus.presence.online import MailboxState, mailbox_state
from cns_bridge.client.connection import BusAgent
from cns_bridge.contracts.confirm import Confirmation
from cns_bridge.integrations.console.watching.meters import Measured, Meters
from cns_bridge.integrations.console.watching.paced import Paced
from cns_bridge.integrations.console.watching.presses import Presses
from cns_bridge.integrations.console.watching.recent import Recent, Traffic
from cns_bridge.integrations.link.state import LinkState, link_states
from cns_bridge.operating.answers import unsettled_questions
from cns_bridge.operating.attention import HumansMail, sorted_out
from cns_bridge.operating.backlogs import Stuck, stuck_agents
from cns_bridge.operating.figures import known_topics
from cns_bridge.operating.reflexes import open_store
from cns_bridge.pincher.records import Review
from cns_bridge.protocol.names import HUMAN, SERVICES
from cns_bridge.runtime import roster
from cns_bridge.runtime.settings import Settings, settings_of

_PASSING = 5.0  # seconds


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
        self.inbox = Paced("your inbox", lambda: sorted_out(self.human.reader.waiting()), HumansMail())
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
        self.presses = Presses()
        self._stopping = threading.Event()
        self._threads = [
            threading.Thread(
                target=one.keep_fresh, args=[self._stopping], kwargs={"paced": one is not self.traffic}
            )
            for one in self._all
        ]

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

    def count(self) -> int:
        """How many things need a person."""
        mail = self.inbox.value
        asked = len(self.confirmations()) + len(self.own_questions()) + len(mail.asked)
        return len(mail.alerts) + asked + len(self.reviews.value) + len(self.dead.value)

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
        agents.sort(key=lambda one: (one.name not in stuck, one.reachable, -_backlog(one), not one.online))
        return Fleet(
            agents,
            {one.name: stuck[one.name] for one in agents if one.name in stuck},
            sum(one.online for one in agents),
            sum(one.waiting for one in agents),
            [managing.get(home, name) for name in managing.names(home)],
            link_states(home),
        )
