from hypothesis import given
from hypothesis import strategies as st

from cns_bridge import Header, Priority
from cns_bridge._native.fairqueue import BURST, Entry, FairQueue
from cns_bridge.bus.mailbox.filenames import make_stem


def entry(sender, stamp, priority=Priority.NORMAL):
    return Entry(make_stem(Header(sender, priority=priority), stamp), sender, True, None)


@given(st.lists(st.none() | st.tuples(st.sampled_from("abc"), st.sampled_from(Priority)), max_size=60))
def test_each_pop_is_of_the_highest_priority_and_its_senders_oldest(steps):
    queue, waiting = FairQueue(), {}
    for stamp, step in enumerate([*steps, *[None] * len(steps)]):
        if step:
            queue.push(new := entry(step[0], stamp, step[1]))
            waiting[new.stem] = step
        elif waiting:
            stem = queue.pop().stem
            assert waiting[stem][1] == max(priority for _, priority in waiting.values())
            assert stem == next(other for other, lane in waiting.items() if lane == waiting[stem])
            del waiting[stem]
        assert queue.size == len(waiting)


def test_a_flood_yields_after_a_burst():
    queue = FairQueue()
    for stamp in range(200):
        queue.push(entry("flood", stamp))
    queue.push(entry("quiet", 200))
    assert [queue.pop().name for _ in range(201)].index("quiet") == BURST


def test_a_stream_of_newcomers_does_not_starve_a_backlog():
    queue, served = FairQueue(), []
    for stamp in range(4 * BURST):
        queue.push(entry("backlog", stamp))
    for stamp in range(1000, 1000 + 20 * BURST):
        queue.push(entry(f"new{stamp}", stamp))
        served.append(queue.pop().name)
    assert served.count("backlog") == 4 * BURST
