"""How the share of questions that need a model falls as reflexes are approved.

The stream draws from 40 of CLINC150's intents, the common ones more often, in any of the 30 wordings of the
test split. The model is an oracle that answers with the intent. After each round every proposal is approved:
once as it stands, and once into a reflex that gathers the wordings of its answer.
"""

import json
import random
from collections import defaultdict

from cns_bridge.contracts.schemas import VERDICT_SCHEMA
from tests.bench.harness import QUIET, scratch_bus
from tests.support import PATIENCE

INTENTS, ROUNDS, EACH_ROUND = 40, 8, 250

ORACLE = """
import json, sys, cns_bridge
intents = dict(json.load(open(sys.argv[1]))["test"])
with cns_bridge.connect("oracle") as oracle:
    while True:
        with oracle.claim(None) as packet:
            oracle.reply(packet, intents[packet.body.message], data={"confidence": 1})
"""


def stream(path):
    """Yields (text, intent) for ever. Intents, and the wordings of each, follow Zipf's law."""
    chance, wordings = random.Random(1), defaultdict(list)
    for text, intent in json.loads(path.read_bytes())["test"]:
        wordings[intent].append(text)
    intents = chance.sample(sorted(wordings), INTENTS)

    def draw(items):
        return chance.choices(items, [1 / rank for rank in range(1, len(items) + 1)])[0]

    while True:
        intent = draw(intents)
        yield draw(wordings[intent]), intent


def replay(report, options, grouped):
    with scratch_bus() as bus:
        bus.env["CNS_EMBEDDER"] = "auto"
        bus.configure('[tiers.small]\nagent = "oracle"\n[escalator]\nlookup_timeout = 30')
        bus.cns("init", timeout=5 * PATIENCE)
        bus.record("oracle")
        bus.start("transport", "escalator", "pincher", **QUIET).python(ORACLE, options.clinc)
        asker, human, questions = bus.connect("asker"), bus.connect("human"), stream(options.clinc)
        embedder = human.ask("pincher", schema="cns/state/v1").body.data["embedder"]
        print(
            f"  {'one reflex for each answer' if grouped else 'one reflex for each proposal'}, with {embedder}"
        )
        approved, taught, right, reworded = 0, set(), [], 0
        for round in range(1, ROUNDS + 1):
            by_model = 0
            for _ in range(EACH_ROUND):
                text, intent = next(questions)
                answer = asker.ask("hermes", text, timeout=PATIENCE).body
                if answer.data["resolved_by"] == "mechanical":
                    right.append(answer.message == intent)
                    reworded += text not in taught
                else:
                    by_model += 1
            label = f"round {round}, {approved} approved: need a model"
            report.figure(label, 100 * by_model / EACH_ROUND, "%")
            for proposal in bus.lines("reflex", "review"):
                verdict = {
                    "id": proposal["id"],
                    "verdict": "confirm",
                    "reflex": proposal["reply"] if grouped else None,
                }
                human.ask("pincher", intent="command", data=verdict, schema=VERDICT_SCHEMA, timeout=PATIENCE)
                approved += 1
                taught.add(proposal["text"])
    report.figure("answers from reflexes that were right", 100 * sum(right) / max(len(right), 1), "%")
    report.figure(
        "answers from reflexes, to a wording never approved", 100 * reworded / max(len(right), 1), "%"
    )


def run(report, options):
    if not options.clinc:
        print("  skipped: give --clinc")
        return
    for grouped in (False, True):
        replay(report, options, grouped)
