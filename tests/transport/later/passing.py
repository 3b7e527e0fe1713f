"""Makes time pass on a home whose transport is stopped."""

from cns_bridge.bus.mailbox.timetable import timed_of


def let_pass(home, seconds):
    """As a sleep does: the bus's clock moves on. What waits on the wall clock is brought as much nearer."""
    setting = home.clock.setting()
    moved = setting._replace(offset=setting.offset + seconds)
    (temporary := home.state / "clock.new").write_bytes(moved.to_bytes())
    temporary.rename(home.clock.path)
    for path in list(home.path.rglob(".w*.later")):
        timed = timed_of(path.name)
        path.rename(path.with_name(timed._replace(due_ns=timed.due_ns - int(seconds * 1e9)).name))
