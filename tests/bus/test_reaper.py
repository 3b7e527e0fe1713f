"""A flushed file's name goes at once, and its descriptor and the threads that close it go soon after."""

import os
import threading

import pytest

from cns_bridge.bus.fs import reaper
from cns_bridge.bus.fs.folder import Folder
from cns_bridge.bus.fs.platform import LINUX
from tests.support import until

pytestmark = pytest.mark.skipif(not LINUX, reason="it is used only on Linux")


def held_under(path):
    links = (f"/proc/self/fd/{fd}" for fd in os.listdir("/proc/self/fd"))
    return [link for link in links if os.path.realpath(link).startswith(f"{path}/")]


def test_nothing_is_left(tmp_path):
    folder, names = Folder(str(tmp_path)), list(map(str, range(200)))
    for name in names:
        folder.create(name, b"x")
    for name in [*names, "gone already"]:
        reaper.remove(folder, name)
    assert not folder.names()
    until(lambda: not any(thread.name == "cns-reaper" for thread in threading.enumerate()))
    assert not held_under(tmp_path)


def test_a_failure_is_raised_and_leaks_nothing(tmp_path):
    (tmp_path / "folder").mkdir()
    with pytest.raises(IsADirectoryError):
        reaper.remove(Folder(str(tmp_path)), "folder")
    until(lambda: not held_under(tmp_path))
