"""What is plotted, marked and drawn. None of it needs a bus."""

import pytest

from cns_bridge.integrations.console import drawing
from cns_bridge.integrations.console.views.reflexes import marked
from cns_bridge.integrations.console.watching.recent import numbers_in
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
    ],
)
def test_only_what_is_surely_a_number_is_plotted(text, data, numbers):
    assert numbers_in(Packet(Header("sensor"), Body(data, text))) == numbers


def test_a_line_spans_its_box_and_a_constant_is_level():
    assert drawing.line([(10, 1), (20, 3), (50, 2)]) == "0.0,96.0 25.0,4.0 100.0,50.0"
    assert drawing.line([(10, 7)]) == "0.0,50.0 100.0,50.0"


def test_the_word_that_is_blamed_is_marked_and_not_the_taught_ones():
    assert marked("do NOT knot it", '"not" negates the taught "knot it"') == ["do ", "NOT", " knot it"]
    assert marked("stop", 'it lacks the "engine" of the taught "stop the engine"') == ["stop"]


def test_only_the_busiest_agents_are_drawn():
    picture = drawing.talk(
        [(("hub", f"spoke-{count}"), count) for count in range(1, 40)] + [(("hub", "hub"), 5)]
    )
    assert [arrow["count"] for arrow in picture["arrows"]] == list(range(27, 40))
