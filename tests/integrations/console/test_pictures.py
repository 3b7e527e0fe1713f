"""What is plotted, marked and drawn. None of it needs a bus."""

from itertools import pairwise

import pytest

from cns_bridge.integrations.console import drawing
from cns_bridge.integrations.console.views.reflexes import marked
from cns_bridge.integrations.console.watching.recent import numbers_in
from cns_bridge.operating.wording import number
from cns_bridge.protocol.packet import Body, Header, Packet


@pytest.mark.parametrize(
    ("text", "data", "numbers"),
    [
        ("-2.5 m", {}, {"": -2.5}),
        ("12.5V", {"on": True, "name": "7", "fix": {"lat": 57}}, {"": 12.5, "fix.lat": 57}),
        ("14:20", {"huge": 10**400}, {}),
        ("2030-01-31", {}, {}),
        ("1,5 m", {}, {}),
        ("1e999", {}, {}),
        ("1013.45", {}, {"": 1013.45}),
        ("21.5 °C, rising", {}, {"": 21.5}),
        ("4.2m/s (gusts)", {}, {"": 4.2}),
        ("\u22123.5 °C", {}, {"": -3.5}),
        ("1,013.45 hPa", {}, {"": 1013.45}),
        ("300K", {}, {"": 300}),
        ("5 km", {}, {"": 5}),
        *((text, {}, {}) for text in ("5k", "12.5k", "2 million", "1,013 hPa", "1.013,45")),
        ("12 m3", {}, {"": 12}),
        *((text, {}, {}) for text in ("3rd watch", "3RD", "21st", "5 pm", "3 men overboard", "4x4", "0x1F")),
        *((text, {}, {}) for text in ("404 not found", "1.2.3", "1 000", "12.5V ok", "3-phase", "1/2")),
    ],
)
def test_only_what_is_surely_a_number_is_plotted(text, data, numbers):
    assert numbers_in(Packet(Header("sensor"), Body(data, text))) == numbers


def test_a_number_keeps_the_decimals_that_were_sent_and_loses_those_of_arithmetic():
    sent = 1013.45, 59.12345678, 0.1 + 0.2, 64 / 3, 1700000000.25, 1e-12, 300
    shown = ["1,013.45", "59.12345678", "0.3", "21.333333", "1,700,000,000.25", "1e-12", "300"]
    assert list(map(number, sent)) == shown


def test_a_line_spans_its_box_and_a_constant_is_level():
    assert drawing.line([(10, 0), (20, 4), (50, 2)]) == "0.0,96.0 25.0,4.0 100.0,50.0"
    assert drawing.broken_line([(10, 1), (20, 3), (50, 2)], 60)["lines"] == ["0.0,96.0 25.0,4.0 100.0,50.0"]
    assert drawing.broken_line([(10, 7), (11, 7)], 60)["lines"] == ["0.0,50.0 100.0,50.0"]


def test_a_line_breaks_at_a_missing_number_and_at_an_outage_and_a_long_silence_leaves_it_room():
    drawn = drawing.broken_line([(0, 1), (1, None), (2, 1), (9000, 1), (9001, 1), (9002, 1)], 10, 86400)
    assert drawn["lines"] == ["50.0,50.0 58.3,50.0 66.7,50.0"]
    assert drawn["dots"] == ["0.0,50.0", "16.7,50.0"]
    assert drawn["gaps"] == [(16.7, 33.3), (66.7, 33.3)]


def test_no_line_of_a_deep_story_passes_through_another_step():
    """Each request asks a further one before it is answered, forty deep."""
    asks, replies = [f"ask {n}" for n in range(40)], [f"reply {n}" for n in reversed(range(40))]
    edges = [{"source": f"ask {n}", "target": f"reply {n}", "type": "answered"} for n in range(40)]
    edges += [{"source": cause, "target": ask, "type": "caused"} for cause, ask in pairwise(asks)]
    nodes = [{"id": name, "more_before": False, "more_after": False} for name in asks + replies]
    story = drawing.story({"nodes": nodes, "edges": edges})
    at = {step["id"]: step["at"] for step in story["steps"]}
    assert len(at) == 80 and story["width"] < 100
    for edge in edges:
        (x, top), (_, bottom) = at[edge["source"]], at[edge["target"]]
        assert top < bottom and all(other > x for other, y in at.values() if top < y < bottom)


def test_the_word_that_is_blamed_is_marked_and_not_the_taught_ones():
    assert marked("do NOT knot it", '"not" negates the taught "knot it"') == ["do ", "NOT", " knot it"]
    assert marked("stop", 'it lacks the "engine" of the taught "stop the engine"') == ["stop"]


def test_only_the_busiest_agents_are_drawn():
    picture = drawing.talk(
        [(("hub", f"spoke-{count}"), count) for count in range(1, 40)] + [(("hub", "hub"), 5)]
    )
    assert [arrow["count"] for arrow in picture["arrows"]] == list(range(27, 40))
