"""What rings and what does not, with the time handed in."""

import time

import pytest

from cns_bridge import Packet
from cns_bridge.guardian.mood.listener import MOST_SENDERS, Listener
from cns_bridge.guardian.mood.thermometer import Thermometer
from cns_bridge.runtime.service import Context
from cns_bridge.runtime.settings import settings_of
from cns_bridge.runtime.settings.guardian import MoodSettings
from tests.guardian.mood.talk import CHATTER, LAUGHS, PANIC, batch, record

CREW = ("bosun", "cook", "stoker")


class Watch:
    """A thermometer, with a journal that is replayed at each restart."""

    def __init__(self, bus):
        self.bus, self.now, self.journal = bus, time.time(), []
        self.restart()

    def restart(self):
        self.context = Context("guardian", self.bus.home, settings_of(self.bus.home))
        self.agent = self.bus.connect("guardian")
        self.thermometer = Thermometer(self.context, self.agent)
        for one in self.journal:
            self.thermometer.observe(one)
        self.thermometer.tick(self.now)

    def hear(self, records=(), after=0.3):
        self.now += after
        self.journal.append(batch(self.now, records))
        self.thermometer.observe(self.journal[-1])
        self.thermometer.tick(self.now)
        return self

    def chorus(self, text, after=0.3, **options):
        return self.hear([record(name, text, **options) for name in CREW], after)

    @property
    def rings(self):
        return [
            Packet.from_bytes(path.read_bytes()) for path in self.bus.record("guardian").outbox.glob("*.json")
        ]


@pytest.fixture
def watch(bus):
    return Watch(bus)


@pytest.mark.parametrize(("text", "kind"), [*((t, "panic") for t in PANIC), *((t, "laugh") for t in LAUGHS)])
def test_several_agents_ring(watch, text, kind):
    (ring,) = watch.chorus(text).rings
    assert (ring.header.destination_id, ring.header.intent) == ("human", "alert")
    assert (ring.body.data["kind"], ring.body.data["senders"]) == (kind, list(CREW))


@pytest.mark.parametrize("intent", ["query", "alert"])
def test_ordinary_chatter_rings_nothing(watch, intent):
    for text in CHATTER:
        assert not watch.chorus(text, intent=intent).rings, text


def test_services_and_the_guardians_own_mail_ring_nothing(watch):
    watch.hear(record(name, PANIC[0], "alert") for name in ("guardian", "escalator", "nmi"))
    assert not watch.chorus(PANIC[0], to="guardian").rings


def test_cries_far_apart_or_from_a_corner_of_a_large_fleet_ring_nothing(watch):
    for name in CREW:
        watch.hear([record(name, PANIC[0])], after=40)
    watch.hear((record(f"agent-{number}", "steady") for number in range(30)), after=100)
    assert not watch.chorus(PANIC[0]).rings


@pytest.mark.parametrize("text", [PANIC[0], "Lovely, thanks"])
def test_one_senders_flood_neither_rings_nor_drowns(watch, text):
    flood = [record("firehose", text)] * 3000
    for _ in range(10):
        watch.hear(flood)
    assert not watch.rings
    (ring,) = watch.hear([*flood, *(record(name, PANIC[1]) for name in CREW), *flood]).rings
    assert ring.body.data["dials"]["panic"] > 0.2
    value = watch.context.metrics.registry.get_sample_value
    assert value("cns_mood_packets_total") == 36_003
    assert value("cns_mood_packets_read_total") < 50


def test_a_busy_agent_is_heard_in_its_alerts_and_its_last_word(watch):
    busy = {name: [record(name, "steady")] * 100 for name in CREW}
    watch.hear([*busy["bosun"], record("bosun", PANIC[0], "alert"), *busy["bosun"]])
    watch.hear([*busy["cook"], record("cook", PANIC[0]), *busy["stoker"], record("stoker", PANIC[0])])
    assert len(watch.hear().rings) == 1


def test_an_episode_rings_once_through_restarts_and_the_next_rings_again(watch):
    for _ in range(12):
        watch.chorus(PANIC[0], after=20).restart()
    assert len(watch.rings) == 1
    assert len(watch.chorus(PANIC[0], after=200).rings) == 2


def test_a_ring_that_could_not_be_sent_is_sent_after_the_restart(watch):
    outbox = watch.bus.record("guardian").outbox
    away = outbox.rename(outbox.with_name("away"))
    with pytest.raises(OSError):
        watch.chorus(PANIC[0])
    away.rename(outbox)
    watch.restart()
    watch.restart()
    assert len(watch.rings) == 1


def test_damaged_state_does_not_stop_the_bell(bus):
    (bus.home.state_of("guardian") / "rings.json").write_text("[1")
    assert len(Watch(bus).chorus(PANIC[0]).rings) == 1


@pytest.mark.parametrize(("name", "sent"), [("mate", ("mate", "command")), ("nobody", ("human", "alert"))])
def test_the_named_agent_gets_a_command(bus, name, sent):
    bus.configure(f'[mood]\nnotify = "{name}"\nrings = ["panic"]')
    bus.record("mate")
    (ring,) = Watch(bus).chorus(LAUGHS[0]).chorus(PANIC[0]).rings
    assert (ring.header.destination_id, ring.header.intent) == sent


def test_the_window_is_bounded_and_empties():
    listener = Listener(MoodSettings(), 0)
    listener.observe(batch(1, (record(f"agent-{number}", "steady") for number in range(2 * MOST_SENDERS))))
    assert 0 < listener.speakers(0) <= MOST_SENDERS
    listener.advance(302)
    assert (listener.speakers(0), len(listener.space())) == (0, 0)
