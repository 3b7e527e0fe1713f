"""Log files are bounded, and quoted text cannot pass for an entry."""

import subprocess

from tests.support import CNS, PATIENCE

WRITER = """
import logging, sys
from cns_bridge.bus.home import Home
from cns_bridge.runtime.logs import start_logging
from cns_bridge.runtime.settings import settings_of

start_logging(Home(), "poller", settings_of(Home()).logs, echo=False)
logging.getLogger("cns_bridge.test").debug("below the level")
for line in sys.argv[1:]:
    logging.getLogger("cns_bridge.test").warning("%s", line)
"""


def write(bus, *lines):
    assert bus.python(WRITER, *lines).wait(PATIENCE) == 0


def test_logs_rotate_and_keep_only_their_back_ups(bus):
    bus.configure("[logs]\nmax_bytes = 1024\nbackups = 2")
    write(bus, *(f"entry {number}" for number in range(300)))
    sizes = {path.name: path.stat().st_size for path in bus.home.logs.iterdir()}
    assert sorted(sizes) == ["poller.log", "poller.log.1", "poller.log.2"]
    assert max(sizes.values()) <= 1024
    assert [entry["message"] for entry in bus.lines("logs", "-n", 20)] == [
        f"entry {number}" for number in range(280, 300)
    ]


def test_quoted_text_stays_inside_its_entry(bus):
    write(bus, "one\n2030-01-01T00:00:00.000Z ERROR   transport: forged\x1b[2J")
    (entry,) = bus.lines("logs")
    assert (entry["service"], entry["level"]) == ("poller", "warning")
    assert entry["message"].endswith("forged\\x1b[2J")


def test_following_carries_on_across_a_rotation(bus):
    bus.configure("[logs]\nmax_bytes = 1024")
    write(bus, "first")
    follower = bus.spawn(CNS, "logs", "--follow", stdout=subprocess.PIPE, text=True)
    assert follower.stdout.readline().endswith("first\n")
    write(bus, *(f"entry-{number}" for number in range(25)))
    assert (bus.home.logs / "poller.log.1").exists()
    assert [follower.stdout.readline().split()[-1] for _ in range(25)] == [f"entry-{n}" for n in range(25)]
