from datetime import UTC, datetime

import pytest

from cns_bridge.timing.moments import to_datetime

MOMENT = datetime(2030, 1, 31, 14, tzinfo=UTC)


@pytest.mark.parametrize(
    "given",
    [
        MOMENT.replace(tzinfo=None),
        1896098400,
        "1896098400",
        "1896098400000",
        "2030-01-31T14:00",
        "2030-01-31 14:00:00 UTC",
        "2030-01-31T15:00+01:00",
        "Thu, 31 Jan 2030 09:00:00 -0500",
        "Thu, 31 Jan 2030 14:00:00 GMT",
    ],
)
def test_every_form_gives_the_same_moment(given):
    assert to_datetime(given) == MOMENT


@pytest.mark.parametrize("text", ["", "soon", "01/02/2030", "31 Jan 2030 2:00 PM", "31 Jan 2030 15:00 CET"])
def test_what_would_be_a_guess_is_refused(text):
    with pytest.raises(ValueError):
        to_datetime(text)
