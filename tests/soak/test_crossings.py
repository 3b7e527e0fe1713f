from tests.soak import crossings


def test_every_crossing_ends_as_one_action_or_in_a_report(bus):
    tally = crossings.run(bus, 60)
    assert (tally["acted twice"], tally["acted on a door that was shut in time"]) == (0, 0)
    assert tally["acted"] and tally["kills"]
