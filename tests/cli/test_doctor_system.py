"""What `cns doctor` says of SQLite and of inotify's limits."""

import sqlite3
import subprocess

import pytest

from cns_bridge.cli.running.doctor import system
from tests.support import CNS, PATIENCE


@pytest.mark.parametrize(("version", "status"), [((3, 26, 9), "fault"), ((3, 27, 0), "ok")])
def test_an_old_sqlite_is_named_with_the_remedy(monkeypatch, version, status):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", version)
    (finding,) = system.check_sqlite(None, None)
    assert finding.status == status
    assert ("3.26.9 is too old" in finding.detail and "newer SQLite" in finding.detail) == (status == "fault")


def test_a_part_that_sqlite_lacks_is_named(monkeypatch):
    monkeypatch.setitem(system._SQLITE_PARTS, "FTS9", "CREATE VIRTUAL TABLE words USING fts9 (text)")
    (finding,) = system.check_sqlite(None, None)
    assert finding.status == "fault" and "without FTS9;" in finding.detail


@pytest.mark.parametrize("what", ["instances", "watches"])
def test_an_exhausted_inotify_limit_is_named_with_the_remedy(bus, what):
    """The limit is that of a user namespace made for the command, so no other process feels it."""
    script = f'echo 0 >/proc/sys/user/max_inotify_{what} && exec "$0" doctor'
    command = ["sh", "-c", 'unshare -Ur sh -c "$0" "$1"', script, CNS]
    done = subprocess.run(command, env=bus.env, capture_output=True, text=True, timeout=PATIENCE)
    if not done.stdout and "Traceback" not in done.stderr:
        pytest.skip(f"needs a user namespace: {done.stderr}")
    assert f"inotify {what} are used up" in done.stdout
    assert f"sysctl fs.inotify.max_user_{what}=" in done.stdout
