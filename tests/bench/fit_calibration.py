"""Prints the WEIGHTS of cns_bridge.pincher.calibration, fitted to CLINC150's `train` and `val`.

python -m tests.bench.fit_calibration data_full.json
"""

import argparse
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np

from cns_bridge.pincher.calibration import features
from cns_bridge.pincher.index import Index, quantise
from tests.bench.clinc import Clinc, remembering


def stranger_weight(reflexes):
    """The fewer the reflexes, the more of what is said lies outside them."""
    return 3.5 - 2.5 * np.log(reflexes) / np.log(150)


def observations(clinc, embedder):
    """Yields the evidence for a case, whether its best reflex was right, and the case's weight."""
    vector = cache(lambda text: quantise(embedder.embed(text)))
    for reflexes, examples in product((1, 2, 3, 5, 10, 30, 75, 150), (1, 3, 10, 30, 100)):
        for lessons, cases in clinc.deployments(embedder, reflexes, examples, cases=2000):
            index = Index(embedder.width)
            for reflex, text in lessons:
                index.add(reflex, text, vector(text))
            for text, expected in cases:
                seen = index.best(vector(text))
                yield seen, seen.reflex == expected, 1.0 if expected else stranger_weight(reflexes)


def logistic(inputs, outcomes, counts, ridge=0.1):
    """Newton's method."""
    weights = np.zeros(inputs.shape[1])
    for _ in range(25):
        chance = 1 / (1 + np.exp(-inputs @ weights))
        curvature = (inputs.T * counts * chance * (1 - chance)) @ inputs + ridge * np.eye(len(weights))
        weights += np.linalg.solve(curvature, inputs.T @ (counts * (outcomes - chance)) - ridge * weights)
    return weights


def fit(observed):
    evidence, outcomes, counts = zip(*observed, strict=True)
    inputs = np.array([features(seen) for seen in evidence])
    return tuple(logistic(inputs, np.array(outcomes), np.array(counts)).round(2).tolist())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m tests.bench.fit_calibration")
    parser.add_argument("clinc", type=Path, help="CLINC150's data_full.json")
    data = Clinc(parser.parse_args().clinc, "val")
    for kind in ("minilm", "hashed"):
        print(f'    "{kind}": {fit(observations(data, remembering(kind)))},', flush=True)
