"""No text makes teaching or matching fail.

CNS_TEST_ROUNDS lengthens the seeded test. CNS_TEST_SENTENCES names a folder of JSON and JSON Lines files, every
string of which is tried too.
"""

import json
import os
from pathlib import Path

import pytest

from cns_bridge.pincher import ReflexError, Reflexes, load_embedder
from cns_bridge.pincher.guard import contradiction
from tests.pincher.babble import LISTS, Babble

ROUNDS = int(os.environ.get("CNS_TEST_ROUNDS", "100"))
EFFECTS = {"a": {"action": "a"}, "b": {"action": "b"}, "says": {"reply": "{n} {area}"}, "bare": {}}


def furnished(embedder="hashed"):
    reflexes = Reflexes(embedder=embedder)
    for name, values in LISTS.items():
        reflexes.slot(name, *values)
    return reflexes


def taught(teach, *arguments, **keywords):
    """False if it is refused for a fault of the text. A failure of the analysis is no such fault."""
    try:
        teach(*arguments, **keywords)
    except ReflexError as error:
        if "analysed (" in str(error):
            raise
        return False
    return True


def matched(reflexes, text):
    found = reflexes.match(text)
    assert "analysed (" not in found.reason, text
    return found


@pytest.fixture(autouse=True)
def no_failure_is_logged(caplog):
    yield
    assert [record.getMessage() for record in caplog.get_records("call") if record.exc_info] == []


@pytest.mark.parametrize("seed", range(3))
def test_sentences_of_the_grammars_own_words(seed):
    babble, fired = Babble(seed), 0
    with furnished(load_embedder(os.environ.get("CNS_TEST_EMBEDDER", "hashed"))) as reflexes:
        for _ in range(ROUNDS):
            theme, examples = babble.sentence(), []
            for name, effect in babble.random.choices(list(EFFECTS.items()), k=4):
                text = babble.random.choice(
                    [babble.sentence(), babble.sentence(1), babble.sentence(2), babble.near(theme)]
                )
                if taught(reflexes.teach, name, text, **effect):
                    examples.append(text)
                    taught(reflexes.teach_not, name, babble.near(text))
            for text in examples:
                for stimulus in (babble.near(text), babble.near(text), babble.exchanged(text)):
                    fired += bool(matched(reflexes, stimulus).reflex)
                    contradiction(stimulus, [text, *examples])
                reflexes.nearest(babble.near(text), 3)
            for reflex in reflexes:
                reflexes.forget(reflex.name)
    assert fired > ROUNDS


@pytest.mark.parametrize(
    ("example", "stimulus"),
    [
        ("i want the room dark", "i want the room to be less bright"),
        ("please the house", "ok, my home"),
        ("stop \u0301", "halt the \u0301 n't"),
        ("n't go", "wanted n't"),
        ("crate to box moves crate shelf lid", "crate shelf lid moves crate to box"),
    ],
)
@pytest.mark.parametrize("effect", [{"action": "a"}, {"reply": "so"}])
def test_texts_at_the_edge_of_a_rule(example, stimulus, effect):
    with Reflexes() as reflexes:
        reflexes.teach("x", example, **effect)
        assert matched(reflexes, example).reflex == "x"
        assert matched(reflexes, stimulus).reflex is None or "reply" in effect


def strings(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from strings(inner)


@pytest.mark.skipif("CNS_TEST_SENTENCES" not in os.environ, reason="needs CNS_TEST_SENTENCES")
@pytest.mark.timeout(0)
def test_real_sentences_as_examples_counter_examples_and_stimuli():
    values = []
    for path in sorted(Path(os.environ["CNS_TEST_SENTENCES"]).rglob("*.json*")):
        text = path.read_text(encoding="utf-8")
        for piece in text.splitlines() if path.suffix == ".jsonl" else [text]:
            try:
                values.append(json.loads(piece))
            except ValueError:
                values.append(piece.splitlines())
    sentences = list(dict.fromkeys(strings(values)))
    assert sentences
    for start in range(0, len(sentences), 10):
        batch = sentences[start : start + 10]
        for effect in ({"action": "a"}, {"reply": "so"}):
            with furnished() as reflexes:
                for text in batch:
                    matched(reflexes, text)
                    if taught(reflexes.teach, "x", text, **effect):
                        matched(reflexes, f"please {text}")
                for text in batch:
                    taught(reflexes.teach_not, "x", text)
                    matched(reflexes, f"{text} now")
    print(f"{len(sentences):,} sentences")
