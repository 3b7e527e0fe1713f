import pytest

from cns_bridge.errors import SettingsError
from cns_bridge.runtime.settings import settings_of
from cns_bridge.timing.spans import format_span, parse_span

SPANS = {
    "90": 90,
    "0.5": 0.5,
    "1e3": 1000,
    "5m": 300,
    " 2 h ": 7200,
    "1h30m": 5400,
    "250ms": 0.25,
    "1.5d": 129600,
}


@pytest.mark.parametrize(("text", "seconds"), SPANS.items())
def test_a_span_is_seconds_or_has_units(text, seconds):
    assert parse_span(text) == parse_span(format_span(seconds)) == seconds


@pytest.mark.parametrize(
    "text", ["", "m", "-1", "-5m", "nan", "5M", "1h30", "5 moons", "1,5h", "9" * 99 + "d"]
)
def test_anything_else_is_refused(text):
    with pytest.raises(ValueError, match="not a span of time"):
        parse_span(text)


def test_settings_take_spans(bus):
    bus.configure('[pincher]\nmax_age = "2m"\n[poller]\npresence_seconds = 7')
    settings = settings_of(bus.home)
    assert (settings.pincher.max_age, settings.poller.presence_seconds) == (120, 7)
    bus.configure('[agents.slow]\nrun = ["cat"]\ntimeout = "soon"')
    with pytest.raises(SettingsError, match=r"agents\.slow\.timeout must be a number of seconds"):
        settings_of(bus.home)
