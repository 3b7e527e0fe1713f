"""The paths that macOS takes, as far as Linux can run them."""

import os
import select
import shutil
import signal
import sys
from contextlib import closing
from types import SimpleNamespace

import pytest

from cns_bridge.bus.fs import watcher
from cns_bridge.bus.fs.database import connect
from cns_bridge.runtime.workers.process import run_command
from tests.support import PATIENCE

WORK = """
import subprocess, sys, cns_bridge
from cns_bridge.bus.fs import filesystems
from cns_bridge.bus.home import Home
from cns_bridge.runtime import control
filesystems._WORTH_A_FLUSH = 1 << 40  # whatever the other tests are writing
home = Home(sys.argv[1])
control.prepare(home, "disk")
transport = subprocess.Popen([sys.executable, "-m", "cns_bridge", "run", "transport"])
try:
    with cns_bridge.connect("ann") as ann:
        ann.send_many(["note"] * 300, destination_id="ann")
        assert all(ann.receive(30) for _ in range(300))
        ann.receive(0.01)
finally:
    transport.terminate()
    transport.wait()
"""


@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
@pytest.mark.parametrize("portable", ["0", "1"])
def test_the_switch_keeps_inotify_proc_and_syncfs_unused(bus, tmp_path, portable):
    log, home = tmp_path / "calls", tmp_path / "flushed"
    strace = "strace", "-f", "--seccomp-bpf", "-o", log, "-e", "trace=%file,syncfs,inotify_init1"
    environment = {"CNS_PORTABLE": portable, "CNS_HOME": str(home)}
    assert (
        bus.spawn(*strace, sys.executable, "-c", WORK, home, env=environment, group=True).wait(PATIENCE) == 0
    )
    calls = log.read_text()
    for probe in ("stat", "self/stat", "self/limits", "self/fd"):  # prometheus-client tries each on import
        calls = calls.replace(f'"/proc/{probe}"', "", 1)
    calls = calls.replace('"/proc/sys/vm/overcommit_memory"', "")  # Python's own allocator, from 3.13
    telltales = ["inotify_init1(", "syncfs(", '"/proc/']
    assert [call for call in telltales if call in calls] == ([] if portable == "1" else telltales)


def test_every_database_asks_for_full_flushes(tmp_path):
    with closing(connect(tmp_path / "any.sqlite")) as db:
        assert db.execute("PRAGMA fullfsync").fetchall() == [(1,)]


def test_a_group_of_zombies_does_not_hide_why_a_command_failed(monkeypatch):
    def as_on_macos(group, number, kill=os.killpg):
        kill(group, signal.SIGKILL)
        raise PermissionError

    monkeypatch.setattr(os, "killpg", as_on_macos)
    assert (
        run_command(["false"], b"", timeout=PATIENCE, max_output=10).problem == "false exited with status 1"
    )


class StandIn:
    """A kqueue that reports a change in every folder when it is told to."""

    def __init__(self):
        self.ends, self.watched = os.pipe(), []

    def fileno(self):
        return self.ends[0]

    def control(self, changes, most, timeout):
        self.watched += changes or []
        changed = most and select.select([self], [], [], timeout)[0] and os.read(self.ends[0], 99)
        return self.watched[:most] if changed else []

    def close(self):
        for fd in self.ends:
            os.close(fd)


def test_a_change_that_kqueue_reports_ends_a_sleep_and_names_the_new_mail(monkeypatch, tmp_path):
    queue = StandIn()
    flags = dict.fromkeys(["KQ_EV_ADD", "KQ_EV_CLEAR", "KQ_FILTER_VNODE", "KQ_NOTE_WRITE"], 1)
    for name, value in {
        "kqueue": lambda: queue,
        "kevent": lambda fd, *_: SimpleNamespace(ident=fd),
        **flags,
    }.items():
        monkeypatch.setattr(select, name, value, raising=False)
    monkeypatch.setattr(watcher, "LINUX", False)
    (tmp_path / "old").touch()
    with closing(watcher.Watcher()) as watching:
        assert not watching.add(str(tmp_path), "key")  # so its caller polls as well
        for name in ("b", "a", ".temporary"):
            (tmp_path / name).touch()
        assert watching.drain() == []
        os.write(queue.ends[1], b".")
        watching.sleep(10 * PATIENCE)
        assert watching.drain() == [("key", "a"), ("key", "b")]
