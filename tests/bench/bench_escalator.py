"""A rule's answer against an ordinary `ask`, the cost of many open questions, and how late deadlines fire."""

import time

from tests.bench.bench_ask import asking_an_echo
from tests.bench.harness import DATA, MESSAGE, in_turns, resident_megabytes, scratch_bus, start_all
from tests.support import PATIENCE, until

OPEN, ROUNDS, DEADLINES = 10_000, 20, 40

MODEL = """
import cns_bridge
with cns_bridge.connect("model") as model:
    while True:
        with model.claim(None) as packet:
            sure = not packet.body.message.startswith("hard")
            model.reply(packet, "an answer", data={"confidence": float(sure), "tokens_used": 10})
"""


def with_a_model(bus):
    """Returns a function that asks one question, which the small tier answers."""
    bus.configure('[tiers.small]\nagent = "model"\ntimeout = 600\n[escalator]\npropose_after = 0')
    bus.record("model")
    start_all(bus).python(MODEL)
    asker = bus.connect("asker")
    return lambda: asker.ask("hermes", MESSAGE, timeout=PATIENCE)


def rule_against_ask(report):
    with scratch_bus() as bus:
        bus.configure(f'[[rules]]\nmatch = "(?i)^holding course"\nreply = "{MESSAGE}"')
        echo, asker = asking_an_echo(start_all(bus)), bus.connect("other")
        plain, rule = in_turns([echo, lambda: asker.ask("hermes", MESSAGE, data=DATA)], ROUNDS, 10 * ROUNDS)
    report.figure("ordinary ask, p50", plain * 1e6, "µs")
    report.figure("a rule's answer, p50", rule * 1e6, "µs")
    report.target("a rule's answer / ordinary ask", rule / plain, at_most=1.3)


def many_open(report):
    with scratch_bus() as empty, scratch_bus() as full:
        asks = with_a_model(empty), with_a_model(full)
        full.connect("crowd").send_many([f"hard {number}: {MESSAGE}" for number in range(OPEN)])
        until(lambda: full.metric("escalator", 'cns_open_questions{tier="human"}') == OPEN, 5 * PATIENCE, 0.5)
        none, many = in_turns(asks, ROUNDS, 2 * ROUNDS)
        megabytes = resident_megabytes(full.running["escalator"].pid)
    report.figure("a model's answer, with no question open, p50", none * 1e6, "µs")
    report.target(f"the same with {OPEN:,} open / with none", many / none, at_most=1.5)
    report.target(f"the escalator's memory with {OPEN:,} open", megabytes, at_most=100, unit="MB")


def deadlines(report):
    with scratch_bus() as bus:
        bus.configure('[tiers.small]\nagent = "mute"\ntimeout = 1\n[[escalation]]\nno_response_seconds = 1')
        bus.record("mute")
        asker, human = bus.connect("asker"), start_all(bus).connect("human")
        sent, late = {}, {"query": [], "escalation": []}
        while sum(map(len, late.values())) < 2 * DEADLINES:
            if len(sent) < 2 * DEADLINES:
                now = time.monotonic()
                packet = asker.send(priority="high", destination_id="mute" if len(sent) % 2 else "hermes")
                sent[packet.header.packet_id] = now
            if packet := human.receive(0.037):
                about = packet.header.correlation_id or packet.body.data["caused_by"][0]
                late[packet.header.intent].append(time.monotonic() - sent[about] - 1)
    report.target("a tier's deadline, worst lateness", max(late["query"]), at_most=0.5, unit="s")
    report.target("an unanswered packet, worst lateness", max(late["escalation"]), at_most=0.5, unit="s")


def run(report, options):
    rule_against_ask(report)
    many_open(report)
    deadlines(report)
