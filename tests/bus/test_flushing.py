"""The whole filesystem is flushed only for many files, and only while little else waits to be written."""

import pytest

from cns_bridge.bus.fs import filesystems
from cns_bridge.bus.fs.folder import Folder
from cns_bridge.bus.fs.platform import LINUX

pytestmark = pytest.mark.skipif(not LINUX, reason="only Linux has syncfs")


@pytest.mark.parametrize(
    ("count", "unwritten", "calls"), [(31, 0, 0), (32, 1 << 20, 1), (32, 1 << 30, 0), (500, 1 << 30, 0)]
)
def test_syncfs_is_not_used_for_a_few_files_or_beside_a_writer(
    tmp_path, monkeypatch, count, unwritten, calls
):
    flushed, folder = [], Folder(str(tmp_path))
    monkeypatch.setattr(filesystems, "_unwritten_bytes", lambda: unwritten)
    monkeypatch.setattr(filesystems, "flush_filesystem", flushed.append)
    folder.create_many(((str(at), b"x") for at in range(count)), count, True)
    assert (len(folder.names()), len(flushed)) == (count, calls)


def test_the_kernel_says_how_much_waits():
    assert 0 <= filesystems._unwritten_bytes() < 1 << 50
