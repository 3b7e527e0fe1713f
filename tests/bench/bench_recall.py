"""What a recall keeps of labelled transcripts, what a long one costs, and the guardian's share of a core."""

import json
import subprocess
import time

from cns_bridge.context.extractor import extract
from cns_bridge.context.tokens import estimate_messages
from cns_bridge.guardian.context.recall import recall
from cns_bridge.guardian.context.store import id_of
from tests.bench import work_transcripts
from tests.bench.harness import DATA, MESSAGE, QUIET, cpu_seconds, scratch_bus, start_all
from tests.support import until

MEGABYTES = 10
FLOOD = 40_000

# The peak is read from /proc, because ru_maxrss starts at the parent's.
_CAPTURE = """
import json, re, sys, time, cns_bridge
began = time.perf_counter()
with cns_bridge.connect("writer") as agent, open(sys.argv[1]) as lines:
    assert agent.capture_context(map(json.loads, lines))["notes"]
print(time.perf_counter() - began, int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1e3)
"""


def recalled_here(transcript, budget):
    notes = [
        {**note.to_dict(), "id": id_of("agent", note.text), "pinned": False}
        for note in extract(transcript.messages)
    ]
    return recall(notes, [], budget)[0]


def kept(transcripts, recalled):
    """For the facts and for the prohibitions: how many there are, and those missing from `recalled(transcript)`."""
    texts = [recalled(transcript) for transcript in transcripts]
    results = []
    for kind in ("facts", "prohibitions"):
        pairs = [
            (words, text) for one, text in zip(transcripts, texts, strict=True) for words in vars(one)[kind]
        ]
        results.append((len(pairs), [words for words, text in pairs if words not in text]))
    return results


def accuracy(report, bus):
    def recalled(transcript):
        agent = bus.connect(transcript.name.replace(" ", "-"))
        agent.report_context(messages=transcript.messages, limit=estimate_messages(transcript.messages))
        return agent.recall(2000)

    for name in ("tuning", "held_out"):
        facts, prohibitions = kept(list(work_transcripts.load(name)), recalled)
        for label, (count, lost), goal in (("facts", facts, 90), ("prohibitions", prohibitions, 100)):
            share = 100 * (1 - len(lost) / count)
            report.target(f"{name}: {label} in 2,000 tokens, of {count}", share, at_least=goal, unit="%")


def long_transcript(report, bus):
    messages = [message for one in work_transcripts.load("tuning") for message in one.messages]
    text = "".join(f"{json.dumps(message)}\n" for message in messages)
    results = []
    for size in (MEGABYTES * 1e5, MEGABYTES * 1e6):
        # Each round is reworded, so that the notes are not mere repeats.
        rounds = (text.replace(" the ", f" the r{turn} ") for turn in range(int(size / len(text)) + 1))
        path = bus.path.parent / "transcript.jsonl"
        path.write_text("".join(rounds)[: int(size)].rpartition("\n")[0])
        output = bus.python(_CAPTURE, path, stdout=subprocess.PIPE).communicate()[0]
        results.append([float(value) for value in output.split()])
    (short, _), (long, peak) = results
    report.figure(f"capture of {MEGABYTES} MB", long, "s")
    report.target("its time / that of a tenth as much", long / short, at_most=13)
    report.target("its peak memory", peak, at_most=150, unit="MB")


def flood(report, bus):
    bus.stop("transport")
    bus.record("sink")
    sender = bus.connect("source")
    for _ in range(FLOOD // 500):
        sender.send_many([MESSAGE] * 500, data=DATA, destination_id="sink")
    read = bus.metric("guardian", "cns_journal_records_read_total")
    bus.start("transport", **QUIET)
    pid = bus.running["guardian"].pid
    began, before = time.perf_counter(), cpu_seconds(pid)
    until(lambda: bus.metric("guardian", "cns_journal_records_read_total") >= read + FLOOD, every=0.5)
    seconds, spent = time.perf_counter() - began, cpu_seconds(pid) - before
    report.figure("packets routed and followed", FLOOD / seconds, "/s")
    report.figure("guardian's processor time a packet", spent / FLOOD * 1e6, "us")
    report.target("guardian's share of a core", 100 * spent / seconds, at_most=10, unit="%")


def run(report, options):
    for part in (accuracy, long_transcript, flood):
        with scratch_bus() as bus:
            part(report, start_all(bus))
