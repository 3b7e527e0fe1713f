"""cns.toml is checked whole, and an error says what to change."""

import re

import pytest

from cns_bridge.bus.home import Home
from cns_bridge.errors import SettingsError
from cns_bridge.runtime.settings import Settings, settings_of

AGENT = '[agents.upper]\nrun = ["tr", "a-z", "A-Z"]\n'


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    home = Home(tmp_path_factory.mktemp("settings"))
    home.init("process")

    def load(text, encoding="utf-8"):
        home.settings_file.write_bytes(text.encode(encoding))
        return settings_of(home)

    return load


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('durabilty = "disk"', "'durabilty' (did you mean 'durability'?)"),
        ('durability = "proces"', "did you mean 'process'?"),
        ("[limts]", "'limts' (did you mean 'limits'?)"),
        ("[limits]\nmax_nestng = 9", "'limits.max_nestng' (did you mean 'max_nesting'?)"),
        ("presence_seconds = 9", "'presence_seconds' under [poller]"),
        (AGENT + 'hermes = "upper"', "'agents.upper.hermes' (it belongs above the first [table])"),
        (AGENT + "timout = 3", "'agents.upper.timout' (did you mean 'timeout'?)"),
        (AGENT + "zzz = 3", "known here: run, timeout"),
        (AGENT + 'timeout = "3 moons"', "agents.upper.timeout must be a number"),
        (AGENT + "timeout = nan", "agents.upper.timeout must be a number"),
        pytest.param(AGENT + "timeout = " + "9" * 400, "agents.upper.timeout must be a number", id="huge"),
        (AGENT + "workers = true", "agents.upper.workers must be a whole number"),
        (AGENT + "workers = 0", "agents.upper.workers must be at least 1"),
        (AGENT + "workers = 999", "agents.upper.workers must be at most 256"),
        (AGENT + '[agents.Upper]\nrun = ["cat"]', "agents.Upper: that agent is declared twice"),
        ("[agents.upper]", "agents.upper.run is missing"),
        ('[agents.upper]\nrun = "tr a-z A-Z"', "agents.upper.run must be a list"),
        ('[agents.upper]\nrun = ["sleep", 1]', "agents.upper.run[2] must be text"),
        ("[agents.upper]\nrun = []", "agents.upper: run must name a program"),
        ('[agents.ledger]\nrun = ["cat"]', "belongs to the bus"),
        ('[agents."../x"]\nrun = ["cat"]', "not a legal agent name"),
        ("[metrics.ports]\ntranspot = 1", "did you mean 'transport'?"),
        ("[metrics.ports]\npoller = 70000", "ports.poller must be a port"),
        ("version = 2", "version must be 1, not 2"),
        ("version = 1\r\nhermes =\xa0'x'\r\n", "(at line 2, column 9): " + repr("hermes =\xa0'x'")),
        ("hermes = [", "at end of document"),
        ("version = true", "version must be 1, not True"),
        ("\n\ndurability = disk", "line 3"),
        pytest.param("a = " + "[" * 5000, "nested too deeply", id="deep"),
    ],
)
def test_an_error_names_the_file_the_key_and_the_cure(load, text, expected):
    with pytest.raises(SettingsError, match=rf"cns\.toml: .*{re.escape(expected)}"):
        load(text)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_the_file_is_read_however_an_editor_saved_it(load, encoding, line_end):
    text = '[agents.echo]\nrun = ["echo", "café"]\ntimeout = 2\n'.replace("\n", line_end)
    echo = load(text, encoding).agents["echo"]
    assert (echo.run, echo.timeout) == (["echo", "café"], 2.0)


def test_a_legacy_encoding_is_refused_with_its_line(load):
    with pytest.raises(SettingsError, match=r"line 2: .*save it as UTF-8"):
        load("version = 1\n# café\n", "cp1252")


def test_what_the_new_file_shows_in_comments_is_valid_and_is_the_default(bus, load):
    shown = load(re.sub(r"(?m)^# (?=\[|\w+ = )", "", bus.home.settings_file.read_text()))
    for name in ("hermes", "limits", "poller", "logs"):
        assert getattr(shown, name) == getattr(Settings(), name)
    assert shown.agents["upper"].run == ["tr", "a-z", "A-Z"]


def test_a_wrong_key_stops_a_start_but_not_a_sender_or_a_report(bus):
    bus.configure("[logs]\nlevle = 'info'")
    for start in (["up", "--detach"], ["run", "poller"]):
        assert "'logs.levle' (did you mean 'level'?)" in bus.cns(*start, code=1).stderr
    bus.cns("send", "human", "still taken")
    assert "logs.levle" in bus.cns("status").stderr
