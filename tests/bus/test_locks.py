import sys
from subprocess import PIPE

import pytest

from cns_bridge.bus.fs.folder import Place
from cns_bridge.bus.fs.locks import (
    FileLocks,
    RangeLocks,
    agent_lock,
    is_locked,
    lock_file,
    reader_lock,
    reply_lock,
)

LOCK = agent_lock("pilot")
SHOW = """
import sys
from cns_bridge.bus.fs import folder
from cns_bridge.bus.fs import locks
held = getattr(locks, sys.argv[1])(folder.Place.resolved(sys.argv[2]).open())
held.hold(locks.agent_lock("pilot"))
print(flush=True)
sys.stdin.read()
"""


@pytest.fixture
def inbox(tmp_path):
    (tmp_path / "inbox").mkdir()
    return tmp_path / "inbox"


@pytest.fixture(params=[RangeLocks, FileLocks] if sys.platform == "linux" else [FileLocks])
def locks(request, inbox):
    return lambda: request.param(Place.resolved(inbox).open())


def test_a_lock_is_held_until_the_last_holder_releases_it(locks, inbox):
    first, second, onlooker = locks(), locks(), locks()
    first.hold(LOCK)
    second.hold(LOCK)
    first.release(LOCK)
    assert onlooker.is_held(LOCK)
    assert not onlooker.is_held(LOCK + 1)
    second.release(LOCK)
    assert list(inbox.iterdir()) == []
    assert not onlooker.is_held(LOCK)


def test_a_lock_goes_when_its_holder_is_dropped(locks, inbox):
    holder = locks()
    holder.hold(LOCK)
    del holder
    assert list(inbox.iterdir()) == []
    assert not locks().is_held(LOCK)


def test_a_lock_goes_when_its_process_is_killed(locks, inbox, bus):
    onlooker = locks()
    holder = bus.python(SHOW, type(onlooker).__name__, inbox, stdin=PIPE, stdout=PIPE)
    holder.stdout.readline()
    assert onlooker.is_held(LOCK)
    holder.kill()
    holder.wait()
    assert not onlooker.is_held(LOCK)
    assert list(inbox.iterdir()) == []


def test_the_kinds_of_lock_cannot_collide():
    digits = f"{LOCK & 0xFFFFFFFF:08x}"
    assert len({LOCK, reader_lock(digits), reply_lock(digits)}) == 3


def test_a_lock_file_keeps_out_a_second_holder(tmp_path):
    path = tmp_path / "lock"
    assert not is_locked(path)
    with lock_file(path, 0):
        assert is_locked(path)
        with pytest.raises(BlockingIOError), lock_file(path, 0.02):
            pass
    assert not is_locked(path)
