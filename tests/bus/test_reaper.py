"""A file's name goes at once. Where that is slow, its descriptor and the threads that close it go soon after."""

import os
import time
from contextlib import suppress

import psutil
import pytest

from cns_bridge._native import reaper
from cns_bridge.bus.fs.folder import Folder
from cns_bridge.bus.fs.platform import LINUX
from tests.support import until

pytestmark = pytest.mark.skipif(not LINUX, reason="it is used only on Linux")


def held_under(path):
    held = []
    for fd in os.listdir("/proc/self/fd"):
        with suppress(FileNotFoundError):
            held.append(os.readlink(f"/proc/self/fd/{fd}"))
    return [one for one in held if one.startswith(f"{path}/")]


class SlowFolder(Folder):
    """Removing is slow unless the file is held open."""

    spared = 0

    def remove(self, name):
        if f"{self.path}/{name}" in held_under(self.path):
            self.spared += 1
        else:
            time.sleep(0.001)
        return super().remove(name)


def test_slow_removals_are_left_to_threads_and_nothing_stays(tmp_path):
    folder, names = SlowFolder(str(tmp_path)), list(map(str, range(200)))
    threads = {thread.id for thread in psutil.Process().threads()}
    for name in names:
        folder.create(name, b"x")
    assert all(reaper.remove(folder, name) for name in names) and not reaper.remove(folder, "gone already")
    assert folder.spared and not folder.names()
    until(lambda: {thread.id for thread in psutil.Process().threads()} <= threads)
    assert not held_under(tmp_path)


def test_a_failure_is_raised_and_leaks_nothing(tmp_path):
    (tmp_path / "folder").mkdir()
    folder = SlowFolder(str(tmp_path))
    for _ in range(10):
        with pytest.raises(IsADirectoryError):
            reaper.remove(folder, "folder")
    assert folder.spared
    until(lambda: not held_under(tmp_path))
