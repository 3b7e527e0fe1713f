import time

from cns_bridge import EscalationRule, Priority
from cns_bridge.contracts.turns import turn_id
from cns_bridge.escalator.reminders import watch
from cns_bridge.escalator.reminders.unanswered import first_met, lapses_within
from cns_bridge.escalator.store import Store
from cns_bridge.protocol import envelope
from cns_bridge.protocol.packet import Body, Header, Packet
from cns_bridge.runtime.metrics import Metrics
from cns_bridge.runtime.reloads.asking import reload
from cns_bridge.runtime.settings import settings_of
from tests.escalator.fleet import Fleet, take
from tests.support import PATIENCE, until


def after(seconds):
    return f"[[escalation]]\nno_response_seconds = {seconds}\n"


def notices(agent):
    waiting = (packet for _, packet in agent.reader.waiting())
    return [packet for packet in waiting if packet.header.intent == "escalation"]


def abouts(agent):
    return sorted(packet.header.correlation_id for packet in notices(agent))


def test_the_rule_that_is_met_first_sets_the_wait_and_never_lowers():
    rules = [
        EscalationRule(Priority.NORMAL, 60, Priority.HIGH),
        EscalationRule(Priority.HIGH, 5, Priority.LOW),
    ]
    assert [first_met(rules, priority) for priority in Priority] == [
        None,
        (60, "high"),
        (5, "high"),
        (5, "critical"),
    ]


def test_only_what_stays_unanswered_is_reported_and_only_once(bus):
    fleet = Fleet(bus, after(3))
    pilot, urgent = fleet.small, {"priority": "high"}
    fleet.ask("answered", destination_id="small", **urgent)
    pilot.reply(take(pilot), "done")
    ignored = fleet.ask("ignored", destination_id="small", intent="command", **urgent)
    fleet.big.send("response", None, "not mine to answer", None, "asker", ignored)
    for_human = fleet.ask("for you", destination_id="human", **urgent)
    for_all = fleet.ask("anyone?", destination_id="*", **urgent)
    alert = fleet.ask("fire", intent="alert", **urgent)
    fleet.ask("held by the escalator", **urgent)
    fleet.ask("not urgent", destination_id="small")
    fleet.ask("needs no reply", destination_id="small", intent="sense", **urgent)
    fleet.ask("unsigned", destination_id="small", schema="cns/loose/v1", **urgent)
    until(lambda: fleet.settle()["watched"] or notices(pilot))
    fleet.crash()
    until(lambda: len(notices(fleet.human)) == 4)
    fleet.crash()
    last = fleet.ask("last", destination_id="small", **urgent)
    until(lambda: last in abouts(fleet.human) and last in abouts(pilot))
    assert abouts(fleet.human) == sorted([ignored, for_human, for_all, alert, last])
    assert abouts(pilot) == sorted([ignored, last]) and not notices(fleet.big)
    assert {packet.header.priority for packet in notices(pilot)} == {"critical"}
    assert "small has not answered this command from asker" in notices(pilot)[0].body.message


def test_a_first_start_leaves_old_history_alone(bus):
    bus.configure(after(1))
    bus.start("transport")
    pilot, escalator = bus.connect("pilot"), bus.connect("escalator")
    bus.connect("asker").send(message="long ago", priority="high", destination_id="pilot")
    take(pilot)
    store, tomorrow = Store(escalator), time.time() + 86400
    follower = watch.Watch(escalator, settings_of(bus.home), store, Metrics(), tomorrow)
    while follower.tick(tomorrow):
        pass
    assert follower.count == 0 and store.one("SELECT count(*) FROM unsent") == 0
    store.close()


def test_a_critical_packet_waits_neither_for_the_interval_nor_for_a_run_in_progress(bus, tmp_path):
    log = tmp_path / "notified"
    log.touch()
    fleet = Fleet(
        bus, f"[escalator]\nnotify = ['sh', '-c', 'cat >> {log}; exec sleep 900']\nnotify_every = 900"
    )
    fleet.ask("first")
    until(lambda: "first" in log.read_text())
    fleet.asker.send_many(["routine"] * 12, destination_id="human")
    until(lambda: len(list(fleet.human.reader.waiting())) == 13)
    assert "routine" not in log.read_text()
    fleet.ask("fire", priority="critical")
    until(lambda: "and 3 more" in log.read_text())
    assert log.read_text().splitlines()[1].endswith("from asker: fire")
    bus.stop("escalator")


def test_the_notify_command_runs_at_once_and_then_sums_up(bus, tmp_path):
    log = tmp_path / "notified"
    log.touch()
    script = f'{{ echo "run $CNS_COUNT"; cat; }} >> {log}'
    fleet = Fleet(bus, f"[escalator]\nnotify = ['sh', '-c', '{script}']\nnotify_every = 3")
    fleet.human.ask("hermes", "ping")
    fleet.ask("$(touch x) \x1b first")
    until(lambda: "from asker: $(touch x) \\x1b first" in log.read_text())
    fleet.asker.send_many(["more"] * 30)

    def counts():
        return [int(line[4:]) for line in log.read_text().splitlines() if line.startswith("run ")]

    until(lambda: sum(counts()) == 31)
    assert counts()[0] == 1 and len(counts()) <= 3


def test_a_reload_lets_the_notify_command_finish(bus, tmp_path):
    began, go, ended = (tmp_path / name for name in ("began", "go", "ended"))
    script = f"touch {began}; until [ -e {go} ]; do sleep 0.1; done; touch {ended}"
    fleet = Fleet(bus, f"[escalator]\nnotify = ['sh', '-c', '{script}']\n")
    fleet.ask("is anyone there")
    until(began.exists)
    with bus.home.settings_file.open("a") as file:
        file.write("\n[later]\nmax_packets = 7\n")
    assert reload(bus.home, PATIENCE).applied == ["later.max_packets"]
    go.touch()
    until(ended.exists)


def test_a_turn_that_expires_before_the_wait_is_over_is_not_watched():
    def lapses(packet_id, ttl):
        return lapses_within(Packet(Header("ann", packet_id), Body(envelope.wrap({}, ttl=ttl))), 60)

    turn = turn_id("watch", 1)
    assert lapses(turn, 30)
    assert not (lapses(turn, 90) or lapses(turn, None) or lapses("by hand", 30))
