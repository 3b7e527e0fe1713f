"""What the guard and the slots add to a match, among 15,000 examples, 1,000 templates and a list of 5,000 values.

The other side has the same examples with no actions and no templates, so it takes the path of release 1.0.
"""

import time
from dataclasses import replace
from functools import cache
from itertools import product

from cns_bridge.pincher import Reflexes, load_embedder
from tests.bench.bench_reflex import phrases, templates
from tests.bench.harness import percentile

STIMULI = 500


def run(report, options):
    lessons, untaught = phrases(options.clinc)
    more, commands = templates()
    groups = {
        "stimuli near the examples": untaught[:STIMULI],
        "stimuli near the templates": commands[:STIMULI],
    }
    for kind in ("minilm", "hashed"):
        embedder = load_embedder(kind)
        with Reflexes(embedder=embedder) as plain, Reflexes(embedder=embedder) as acting:
            embedder.embed = cache(embed := embedder.embed)
            plain.learn(lessons)
            acting.learn([*(replace(lesson, action="act") for lesson in lessons), *more])
            embedder.embed = embed
            for label, stimuli in groups.items():
                taken = {plain: [], acting: []}
                for text, reflexes in product(["warm up", *stimuli], taken):
                    began = time.process_time()
                    reflexes.match(text)
                    taken[reflexes].append(time.process_time() - began)
                before, now = taken[plain][1:], taken[acting][1:]
                report.target(f"{kind}, {label}: mean cost / plain", sum(now) / sum(before), at_most=1.3)
                report.figure("  its processor time, p99", percentile(now, 0.99) * 1000, "ms")
