"""The reflex arc across processes, with MiniLM and 15,000 examples: latency, memory and restart.

The bus that runs a command also has 1,000 templates and a list of 5,000 values.
"""

import json
import random
import shutil
import signal
import time
from functools import partial
from itertools import combinations, islice, permutations, product
from statistics import median

from cns_bridge.pincher import Entry, Lesson, Reflexes
from cns_bridge.pincher.homes import embedder_of
from cns_bridge.pincher.store import store_file
from cns_bridge.runtime.settings import settings_of
from tests.bench.harness import (
    DATA,
    MESSAGE,
    QUIET,
    percentile,
    resident_megabytes,
    scratch_bus,
    start_all,
    timings,
)

EXAMPLES, STIMULI, FLOOD = 15_000, 1000, 10_000
ROUNDS = 5

_SETTINGS = """
[actions.act]
run = ["true"]
allow = ["sensor"]

[pincher]
embedder = "minilm"
"""
_WORDS = ("engine", "rudder", "anchor", "pump", "winch", "radio", "lamp", "hatch", "sail", "chart", "deck")


def phrases(clinc):
    """Lessons, and stimuli that were not taught, since a taught phrase is not embedded."""
    if clinc:
        data = json.loads(clinc.read_bytes())
        rows, stimuli = data["train"], [text for text, _ in data["test"]]
    else:
        pick = random.Random(0)
        topics = list(combinations(_WORDS, 3))[:150]
        rows = [
            (f"check the {' and '.join(topic)} by the {' '.join(extra)}", "-".join(topic))
            for topic in topics
            for extra in pick.sample(list(permutations(_WORDS, 3)), 100)
        ]
        stimuli = [f"please {text}" for text, _ in rows]
    lessons = [Lesson(name, text) for text, name in rows[:EXAMPLES]]
    return lessons, random.Random(1).sample(stimuli, 2 * STIMULI)


def templates():
    """A list and its templates; and stimuli that fit one, paraphrase it, or just miss it."""
    values = [" ".join(words) for words in islice(permutations(_WORDS, 4), 5000)]
    verbs = ("set", "raise", "lower", "trim", "limit", "hold", "offset", "scale", "bias", "clamp")
    sides = ("inner", "outer", "upper", "spare", "left", "right", "new", "old", "red", "green")
    things = ("flow", "gain", "load", "pitch", "delay", "torque", "depth", "tension", "range", "rate")
    lessons, stimuli, pick = [Entry("device", value) for value in values], [], random.Random(2)
    for verb, side, thing in product(verbs, sides, things):
        text = f"{verb} the {side} {thing} of the {{device}} to {{level:number:0..100}}"
        lessons.append(Lesson(f"{verb}-{thing}", text, "act"))
        device = pick.choice(values)
        stimuli += (
            f"{verb} the {side} {thing} of the {device} to 40",
            f"could you {verb} the {device} {side} {thing} to forty five",
            f"{verb} the {side} {thing} of the {device} to 40 when it rains",
        )
    return lessons, pick.sample(stimuli, len(stimuli))


def teach_one(reflexes, lessons):
    """And forgets it, so that the stimuli that were chosen lead to what they did."""
    lesson = next(lessons)
    text = f"{lesson.text} for the crew"
    reflexes.teach(lesson.reflex, text)
    reflexes.match(f"{text} aboard")
    reflexes.forget(lesson.reflex, text)


def start(bus):
    start_all(bus)
    sensor = bus.connect("sensor")

    def sense(text, thread=None):
        began = time.perf_counter()
        reply = sensor.sense(text, thread=thread)
        took = time.perf_counter() - began
        key, expected = ("outcome", "asked") if thread else ("fulfillment_status", "Success")
        assert reply.body.data.get(key) == expected, reply.body
        return took

    return sense


def while_draining(bus, sense, stimuli):
    """Latencies of the stimuli sent while the transport works through the flood."""
    bus.record("sink")
    flood = bus.connect("flood")
    packets = [
        flood.compose(message=MESSAGE, data=DATA, priority="low", destination_id="sink") for _ in range(FLOOD)
    ]
    transport = bus.running["transport"]
    transport.send_signal(signal.SIGSTOP)  # so that the whole flood is waiting when the clock starts
    try:
        last = flood.transport.send_many(packets)[-1]
    finally:
        transport.send_signal(signal.SIGCONT)
    taken = []
    while not taken or last.exists():
        taken.append(sense(stimuli[len(taken) % len(stimuli)]))
    return taken


def run(report, options):
    lessons, candidates = phrases(options.clinc)
    with scratch_bus("disk") as disk, scratch_bus("process") as process:
        for bus in (disk, process):
            bus.configure(_SETTINGS)
            bus.cns("init")
        embedder = embedder_of(disk.home, settings_of(disk.home))
        with Reflexes(store_file(disk.home), embedder=embedder) as reflexes:
            reflexes.learn(lessons)
            stimuli = [text for text in candidates if reflexes.match(text).reflex][:STIMULI]
        shutil.copy(store_file(disk.home), store_file(process.home))
        with Reflexes(
            store_file(disk.home), embedder=embedder
        ) as reflexes:  # on this bus, each runs a command
            reflexes.learn(Lesson(lesson.reflex, lesson.text, "act") for lesson in lessons)
            more, commands = templates()
            reflexes.learn(more)
            tried = [
                *commands[:STIMULI],
                *(f"ok, {lesson.text}" for lesson in lessons[:: EXAMPLES // STIMULI]),
            ]
            acting = [
                text for text in random.Random(3).sample(tried, len(tried)) if reflexes.match(text).reflex
            ]
            del acting[STIMULI:]
            reworded = (text for pair in zip(candidates, commands, strict=False) for text in pair)
            reworded = (text.replace("when it rains", "for the crew") for text in reworded)
            unsure = (text for text in reworded if not reflexes.match(text).reflex and reflexes.offers(text))
            asking = list(islice(unsure, STIMULI // 2))
            taught = timings(partial(teach_one, reflexes, iter(lessons)), 20)
            report.figure(
                "teaching one example, matching, and forgetting it, p50", median(taught) * 1000, "ms"
            )

        sense = start(disk)
        quiet, loaded = [], []
        for turn in range(ROUNDS):
            quiet.append([sense(text) for text in acting[turn::ROUNDS]])
            loaded.append(while_draining(disk, sense, acting[turn::ROUNDS]))
        calm, busy = ([percentile(taken, 0.99) * 1000 for taken in runs] for runs in (quiet, loaded))
        report.figure(
            "stimulus to telemetry, running a command, p50", median(map(median, quiet)) * 1000, "ms"
        )
        report.target("stimulus to telemetry, p99", median(calm), at_most=50, unit="ms")
        questions = [sense(text, thread=f"room-{at}") for at, text in enumerate(asking)]
        report.target("stimulus to question, p99", percentile(questions, 0.99) * 1000, at_most=50, unit="ms")
        report.figure(f"stimuli sent while {FLOOD:,} low-priority packets drain", median(map(len, loaded)))
        report.figure("their p99", median(busy), "ms")
        report.target("that / the quiet p99", median(busy) / median(calm), at_most=1.3)
        report.target("their p99 in the worst run", max(busy), at_most=50, unit="ms")
        report.target(
            "pincher's memory", resident_megabytes(disk.running["pincher"].pid), at_most=250, unit="MB"
        )
        disk.kill("pincher")
        (restart,) = timings(lambda: disk.start("pincher", **QUIET), 1)
        report.target("ready after a kill", restart, at_most=3, unit="s")
        for name in list(disk.running):
            disk.stop(name)

        sense = start(process)
        arcs, embeddings = [], []
        for at in range(0, len(stimuli), 50):  # in turns, so that a change in the machine touches both alike
            arcs += map(sense, stimuli[at : at + 50])
            for text in stimuli[at : at + 50]:
                embeddings += timings(partial(embedder.embed, text), 1)
        report.figure("embedding alone, p50", median(embeddings) * 1000, "ms")
        report.figure('durability "process", bare reflex chain, p50', median(arcs) * 1000, "ms")
        report.target("that / embedding alone", median(arcs) / median(embeddings), at_most=2)
