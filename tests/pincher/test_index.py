"""The pruned search against a plain one, while examples come and go."""

import numpy as np
import pytest

from cns_bridge.pincher.index import CENTROID_SHARE, SHORTLIST, Index, quantise


def unit(vector):
    values = np.frombuffer(vector, np.int8).astype(np.float32)
    return values / np.linalg.norm(values)


def plain_scores(examples, query):
    scores = {}
    for name in {name for name, _ in examples}:
        rows = np.array([unit(vector) for (owner, _), vector in examples.items() if owner == name])
        centroid = unit(quantise(rows.sum(axis=0))) @ unit(query)
        scores[name] = CENTROID_SHARE * centroid + (1 - CENTROID_SHARE) * (rows @ unit(query)).max()
    return scores


@pytest.mark.parametrize("reflexes", [1, 3, 40])
def test_the_shortlist_is_that_of_a_full_search(reflexes):
    random = np.random.default_rng(reflexes)
    index, examples = Index(8), {}
    for _ in range(500):
        name, text = f"r{random.integers(reflexes)}", f"t{random.integers(3)}"
        if random.random() < 0.55:
            examples[name, text] = quantise(random.standard_normal(8))
            index.add(name, text, examples[name, text])
        else:
            examples.pop((name, text), None)
            index.discard(name, text)
        query = quantise(random.standard_normal(8))
        scores = plain_scores(examples, query)
        without = sorted(scores)[: random.integers(2)]
        ranked = sorted((score for name, score in scores.items() if name not in without), reverse=True)
        seen, shortlist = index.best(query, without), index.shortlist(query, without)
        assert len(index) == len(examples)
        if not ranked:
            assert seen is None
            continue
        assert [one.score for one in shortlist] == pytest.approx(ranked[:SHORTLIST], abs=5e-3)
        assert seen.score == pytest.approx(scores[seen.reflex], abs=5e-3)
        texts = index.nearest_texts(seen.reflex, query, 16)
        assert sorted(texts) == sorted(text for name, text in examples if name == seen.reflex)
        assert unit(examples[seen.reflex, texts[0]]) @ unit(query) == pytest.approx(seen.nearest, abs=1e-5)


def test_a_vector_of_another_width_is_refused_and_leaves_nothing():
    index = Index(8)
    with pytest.raises(ValueError, match="has 3 bytes"):
        index.add("stop", "stop", b"abc")
    assert index.best(bytes(8)) is None
