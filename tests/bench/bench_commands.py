"""Reflexes that act: Home Assistant's sentences, and paraphrases and near misses that the rules were not tuned on.

$CNS_BENCH_COMMANDS names a folder with teach.jsonl, lists.json and said.jsonl.
"""

import json
import os
from dataclasses import replace
from pathlib import Path

from cns_bridge.pincher import Reflexes, load_embedder, read_lessons
from cns_bridge.pincher.files import read_cases
from tests.pincher.near_misses import fits, verdicts


def home_commands(report, embedder, folder):
    cases = read_cases((folder / "said.jsonl").read_bytes())
    with Reflexes(embedder=embedder) as reflexes:
        for name, values in json.loads((folder / "lists.json").read_bytes()).items():
            reflexes.slot(name, *values)
        lessons = read_lessons((folder / "teach.jsonl").read_bytes())
        reflexes.learn(replace(lesson, action="act") for _, lesson in lessons)
        for label, part in (("all", cases), ("even lines", cases[1::2])):
            scores = reflexes.evaluate(part)
            wrong = 100 * (scores.wrong_fires - scores.fired_out_of_scope) / scores.in_scope
            report.target(
                f"{label}: of {scores.out_of_scope} questions, fire",
                scores.fired_out_of_scope,
                at_most=0,
                unit="",
            )
            report.target(
                f"{label}: of {scores.in_scope} commands, right",
                100 * scores.right_rate,
                at_least=80,
                unit="%",
            )
            report.target(f"{label}: with a wrong reflex or slot", wrong, at_most=1, unit="%")


def near_misses(report, embedder):
    found = list(verdicts("held_out", embedder))
    right = [fits(match, expected) for _, expected, match in found if expected]
    wrong = [bool(match.reflex) for _, expected, match in found if not expected]
    report.target(f"of {len(wrong)} near misses, fire", 100 * sum(wrong) / len(wrong), at_most=3, unit="%")
    report.target(
        f"of {len(right)} paraphrases, fire or are doubtful",
        100 * sum(right) / len(right),
        at_least=80,
        unit="%",
    )


def run(report, options):
    for kind in ("minilm", "hashed"):
        print(f"  {kind}")
        embedder = load_embedder(kind)
        near_misses(report, embedder)
        if folder := os.environ.get("CNS_BENCH_COMMANDS"):
            home_commands(report, embedder, Path(folder))
        else:
            print("  Home Assistant's sentences skipped: they need $CNS_BENCH_COMMANDS")
