"""CLINC150 (Larson et al., 2019), and random small deployments drawn from it."""

import json
from collections import defaultdict
from functools import cache

import numpy as np

from cns_bridge.pincher.embedders import load_embedder
from cns_bridge.pincher.matcher import Matcher

REFLEX_COUNTS = (1, 3, 10, 150)
EXAMPLE_COUNTS = (1, 3, 10, 100)


def remembering(kind):
    """An embedder that embeds each text once."""
    embedder = load_embedder(kind)
    embedder.embed = cache(embedder.embed)
    return embedder


def taught(embedder, lessons):
    matcher = Matcher(embedder)
    for reflex, text in lessons:
        matcher.add(reflex, text)
    return matcher


def _by_intent(rows):
    texts = defaultdict(list)
    for text, intent in rows:
        texts[intent].append(text)
    return texts


class Clinc:
    """Lessons come from `train`, and cases from `split`, which is "val" or "test"."""

    def __init__(self, path, split):
        data = json.loads(path.read_bytes())
        self.train, self.probes = _by_intent(data["train"]), _by_intent(data[split])
        self.intents = list(self.train)
        strangers = data["oos_test"] if split == "test" else data["oos_train"] + data["oos_val"]
        self.strangers = [text for text, _ in strangers]

    def first(self, examples):
        return [(intent, text) for intent, texts in self.train.items() for text in texts[:examples]]

    def cases(self):
        known = [(text, intent) for intent, texts in self.probes.items() for text in texts]
        return known + [(text, None) for text in self.strangers]

    def deployments(self, embedder, reflexes, examples, cases):
        """Yields (lessons, cases), with about `cases` in-scope cases in all and half as many others.

        Every other deployment takes its intents from one neighbourhood, as real ones do. Half of the
        out-of-scope cases come from intents that were left out: of that neighbourhood, if there is one.
        """
        random = np.random.default_rng([reflexes, examples])
        centres = np.array([sum(map(embedder.embed, self.train[intent][:10])) for intent in self.intents])
        centres /= np.linalg.norm(centres, axis=1, keepdims=True)
        each = min(10 * reflexes, 500)
        for turn in range(max(cases // each, 1)):
            near = np.argsort(-(centres @ random.choice(centres)))
            pool = random.permutation(near[: reflexes + 15] if turn % 2 else near)
            names = [self.intents[number] for number in pool]
            chosen, left_out = names[:reflexes], names[reflexes:]
            lessons = [(name, text) for name in chosen for text in _draw(random, self.train[name], examples)]
            known = _draw(random, [(text, name) for name in chosen for text in self.probes[name]], each)
            others = _draw(random, [text for name in left_out for text in self.probes[name]], each // 4)
            others += _draw(random, self.strangers, each // 2 - len(others))
            yield lessons, known + [(text, None) for text in others]


def _draw(random, items, count):
    return [items[place] for place in random.permutation(len(items))[:count]]
