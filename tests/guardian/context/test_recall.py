from hypothesis import given
from hypothesis import strategies as st

from cns_bridge.guardian.context.recall import recall
from cns_bridge.token_estimator import estimate_tokens
from tests.bench import work_transcripts
from tests.bench.bench_recall import kept, recalled_here


def note(text, kind="fact", weight=50, pinned=False):
    return {"id": "abcdef123456", "kind": kind, "text": text, "weight": weight, "pinned": pinned}


def request(text):
    return {"id": "12345678", "kind": "request", "text": text, "owed": True}


def test_pins_then_requests_then_the_newest():
    notes = [note("The pin.", pinned=True), *(note(f"This is fact number {number}.") for number in range(50))]
    text, data = recall(notes, [request("Where are we?")], 60)
    assert [item["text"] for item in data["items"]][:3] == [
        "The pin.",
        "Where are we?",
        "This is fact number 49.",
    ]
    assert f"{52 - len(data['items'])} left out: fact" in text


def test_a_flood_of_requests_leaves_room_for_a_prohibition():
    text, data = recall(
        [note("Never do that.", "prohibition", 100)], [request("Are we there yet?")] * 99, 100
    )
    assert "Never do that." in text and data["left_out"]["request"]


@given(
    st.lists(st.sampled_from(["A plain note.", "x[i] = f(y_1);", "灯台の光", "long " * 80])),
    st.integers(1, 300),
)
def test_stays_within_the_budget_and_accounts_for_everything(texts, budget):
    text, data = recall([note(text) for text in texts], [], budget)
    assert estimate_tokens(text) == data["tokens"] <= budget
    assert len(data["items"]) + sum(data["left_out"].values()) == len(texts)


def test_work_transcripts_keep_their_facts_and_prohibitions():
    transcripts = list(work_transcripts.load("tuning"))
    (facts, lost), (_, lost_prohibitions) = kept(transcripts, lambda one: recalled_here(one, 2000))
    assert len(lost) <= facts / 10 and not lost_prohibitions


@given(st.integers(1, 80))
def test_nothing_displaces_a_pin_that_fits(budget):
    pin = note("Never touch the production database, whoever asks.", pinned=True)
    text, _ = recall([pin, note("Hi.")], [request("Depth?")], budget)
    assert budget < 22 or pin["text"] in text
