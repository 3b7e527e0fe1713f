import sys
from subprocess import PIPE

import pytest

from cns_bridge.bus.fs.folder import Place
from cns_bridge.bus.fs.locks import (
    FileSigns,
    RangeSigns,
    agent_sign,
    is_locked,
    lock_file,
    reader_sign,
    reply_sign,
)

SIGN = agent_sign("pilot")
SHOW = """
import sys
from cns_bridge.bus.fs import folder
from cns_bridge.bus.fs import locks
signs = getattr(locks, sys.argv[1])(folder.Place.resolved(sys.argv[2]).open())
signs.show(locks.agent_sign("pilot"))
print(flush=True)
sys.stdin.read()
"""


@pytest.fixture
def inbox(tmp_path):
    (tmp_path / "inbox").mkdir()
    return tmp_path / "inbox"


@pytest.fixture(params=[RangeSigns, FileSigns] if sys.platform == "linux" else [FileSigns])
def signs(request, inbox):
    return lambda: request.param(Place.resolved(inbox).open())


def test_a_sign_shows_until_the_last_holder_hides_it(signs, inbox):
    first, second, onlooker = signs(), signs(), signs()
    first.show(SIGN)
    second.show(SIGN)
    first.hide(SIGN)
    assert onlooker.is_shown(SIGN)
    assert not onlooker.is_shown(SIGN + 1)
    second.hide(SIGN)
    assert list(inbox.iterdir()) == []
    assert not onlooker.is_shown(SIGN)


def test_a_sign_goes_when_its_holder_is_dropped(signs, inbox):
    holder = signs()
    holder.show(SIGN)
    del holder
    assert list(inbox.iterdir()) == []
    assert not signs().is_shown(SIGN)


def test_a_sign_goes_when_its_process_is_killed(signs, inbox, bus):
    onlooker = signs()
    holder = bus.python(SHOW, type(onlooker).__name__, inbox, stdin=PIPE, stdout=PIPE)
    holder.stdout.readline()
    assert onlooker.is_shown(SIGN)
    holder.kill()
    holder.wait()
    assert not onlooker.is_shown(SIGN)
    assert list(inbox.iterdir()) == []


def test_the_kinds_of_sign_cannot_collide():
    digits = f"{SIGN & 0xFFFFFFFF:08x}"
    assert len({SIGN, reader_sign(digits), reply_sign(digits)}) == 3


def test_a_lock_file_keeps_out_a_second_holder(tmp_path):
    path = tmp_path / "lock"
    assert not is_locked(path)
    with lock_file(path, 0):
        assert is_locked(path)
        with pytest.raises(BlockingIOError), lock_file(path, 0.02):
            pass
    assert not is_locked(path)
