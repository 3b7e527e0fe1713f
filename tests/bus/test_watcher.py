"""One inotify instance for a whole process, whichever thread, loop or child is waiting."""

import asyncio
import os
import select
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from cns_bridge.bus.fs.platform import LINUX
from cns_bridge.bus.fs.watcher import Watcher
from tests.support import PATIENCE, until

pytestmark = pytest.mark.skipif(not LINUX, reason="needs inotify")


@pytest.fixture
def watch(tmp_path):
    made = []

    def watch(name):
        (tmp_path / name).mkdir(exist_ok=True)
        made.append(Watcher())
        assert made[-1].add(str(tmp_path / name), name)
        return made[-1]

    yield watch
    for watcher in made:
        watcher.close()


def publish(folder, name):
    (folder / ".tmp").write_bytes(b"{}")
    (folder / ".tmp").rename(folder / name)


def next_events(watcher):
    watcher.sleep(10 * PATIENCE)
    return watcher.drain()


def test_a_process_with_200_waiting_agents_takes_one_instance(bus):
    code = """
import os, cns_bridge
agents = [cns_bridge.connect(f"agent{number}") for number in range(200)]
for agent in agents:
    agent.reader.attend()
links = [os.path.realpath(f"/proc/self/fd/{fd}") for fd in os.listdir("/proc/self/fd")]
assert sum("inotify" in os.path.basename(link) for link in links) == 1
"""
    for number in range(200):
        bus.home.registry.ensure(f"agent{number}")
    assert bus.python(code).wait(PATIENCE) == 0


@pytest.mark.parametrize("step", [1, -1])
def test_each_thread_gets_its_own_events_as_the_others_leave(watch, tmp_path, step):
    watchers = {name: watch(name) for name in "abcdef"}
    with ThreadPoolExecutor(len(watchers)) as pool:
        waits = {name: pool.submit(next_events, watcher) for name, watcher in watchers.items()}
        try:
            for name in list(watchers)[::step]:
                publish(tmp_path / name, "mail")
                assert waits[name].result(PATIENCE) == [(name, "mail")]
        finally:
            for watcher in watchers.values():
                watcher.wake()


def test_a_folder_stays_watched_until_its_last_watcher_goes(watch, tmp_path):
    first, second = watch("a"), watch("a")
    publish(tmp_path / "a", "one")
    assert first.drain() == second.drain() == [("a", "one")]
    first.close()
    publish(tmp_path / "a", "two")
    assert second.drain() == [("a", "two")]


def test_a_loop_calls_back_only_the_watcher_that_has_events(watch, tmp_path):
    async def main():
        loop, seen = asyncio.get_running_loop(), asyncio.Queue()
        watchers = {name: watch(name) for name in "abc"}
        detach = {
            name: watcher.attach(loop, lambda watcher=watcher: seen.put_nowait(watcher.drain()))
            for name, watcher in watchers.items()
        }
        for name in "bac":
            publish(tmp_path / name, "mail")
            if name == "a":  # read from under the loop
                thread = threading.Thread(target=watch("other").drain)
                thread.start()
                thread.join()
            assert await asyncio.wait_for(seen.get(), PATIENCE) == [(name, "mail")]
            detach[name]()

    asyncio.run(main())


def test_a_forked_child_takes_neither_the_events_nor_the_watches_of_its_parent(watch, tmp_path):
    watcher = watch("a")
    publish(tmp_path / "a", "before")
    if not (pid := os.fork()):
        try:
            watcher.drain()
            watcher.close()
            own = watch("a")
            publish(tmp_path / "a", "child")
            os._exit(own.drain() != [("a", "child")])
        finally:
            os._exit(2)
    assert os.waitpid(pid, 0)[1] == 0
    assert watcher.drain() == [("a", "before"), ("a", "child")]


def test_a_watcher_that_never_reads_holds_a_bounded_queue_and_is_told_to_scan(watch, tmp_path):
    idle, busy, folder = watch("a"), watch("b"), tmp_path / "a"
    publish(folder, "0")
    for number in range(17_000):
        os.rename(f"{folder}/{number}", f"{folder}/{number + 1}")
        if number % 1000 == 0:
            assert busy.drain() == []
    busy.drain()
    assert idle.drain() == [("a", "")]


def test_a_scan_is_asked_for_when_a_folder_becomes_busy_and_watching_it_again_keeps_it_so(watch, tmp_path):
    """A file that comes while the kernel changes the watch raises no event."""
    watcher, folder = watch("a"), tmp_path / "a"

    def asks_for_a_scan():
        for number in range(20):
            publish(folder, f"mail-{number}")
        return ("a", "") in watcher.drain()

    assert asks_for_a_scan()
    until(lambda: watcher.add(str(folder), "a") and not asks_for_a_scan())  # a pause would end it


def test_a_busy_folder_stops_waking_for_temporary_files_and_misses_nothing(watch, tmp_path):
    watcher, folder = watch("a"), tmp_path / "a"

    def a_temporary_file_is_silent():
        publish(folder, "mail")
        watcher.drain()
        (folder / ".another").write_bytes(b"")
        return not select.select([watcher._events.inotify.fd], [], [], 0)[0]

    until(a_temporary_file_is_silent, every=0)
    (folder / "in-place").write_bytes(b"{}")
    assert next_events(watcher) == [("a", "")]
    (folder / "in-place").write_bytes(b"{}")
    assert watcher.drain() == [("a", "in-place")]
