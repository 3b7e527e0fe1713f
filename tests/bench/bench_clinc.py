"""Accuracy on CLINC150's test set with the guard in place, and the bands in deployments of other sizes."""

from itertools import product

from cns_bridge.pincher.evaluation import LABELS, Evaluation, evaluate
from tests.bench.clinc import EXAMPLE_COUNTS, REFLEX_COUNTS, Clinc, remembering, taught
from tests.pincher.domains import lessons_and_cases

# For MiniLM, by the number of examples an intent.
TARGETS = {
    10: {
        "top1": 84.8,
        "fire_rate": 70,
        "precision": 88,
        "escalation_rate": 90,
        "exact_rate": 40,
        "exact_precision": 95,
    },
    100: {"top1": 92.5},
}


def print_row(label, embedder, deployments):
    total = Evaluation()
    for lessons, cases in deployments:
        matcher = taught(embedder, lessons)
        for text, expected in cases:
            total.count(expected, matcher.match(text))
    print(f"  {label:28}" + "".join(f"{100 * (share or 0):16.1f}" for _, share in total.rows()), flush=True)


def measure(report, clinc, embedder):
    for examples, targets in TARGETS.items():
        print(f"  {embedder.kind}, the first {examples} examples of each intent")
        result = evaluate(taught(embedder, clinc.first(examples)), clinc.cases())
        for name, label in LABELS.items():
            if embedder.kind == "minilm" and name in targets:
                report.target(label, 100 * getattr(result, name), at_least=targets[name], unit="%")
            else:
                report.figure(label, 100 * getattr(result, name), "%")
    print(f"  {'reflexes x examples':28}" + "".join(f"{name:>16}" for name in LABELS))
    for size in product(REFLEX_COUNTS, EXAMPLE_COUNTS):
        print_row("CLINC150 {} x {}".format(*size), embedder, clinc.deployments(embedder, *size, cases=1000))
    for size in product((1, 3, 7), (1, 3)):
        print_row("other domains {} x {}".format(*size), embedder, lessons_and_cases(*size))


def run(report, options):
    if options.clinc is None:
        print("  skipped: it needs --clinc")
        return
    clinc = Clinc(options.clinc, "test")
    for kind in ("minilm", "hashed"):
        measure(report, clinc, remembering(kind))
