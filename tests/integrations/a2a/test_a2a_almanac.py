"""examples/a2a_almanac.py. The guide shows the question that it can answer."""

import subprocess
import sys

import pytest

pytest.importorskip("a2a")

from tests.support import ROOT


def test_what_it_does_not_know_is_a_bounce(bus):
    almanac = bus.spawn(
        sys.executable, ROOT / "examples/a2a_almanac.py", 0, stdout=subprocess.PIPE, text=True
    )
    bus.configure(f'[a2a.agents.almanac]\nurl = "{almanac.stdout.readline().split()[-1]}"')
    bus.start("a2a", "transport")
    assert "was rejected: I know only the tides." in bus.cns("ask", "almanac", "will it rain?", code=1).stderr
