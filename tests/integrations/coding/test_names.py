"""Which instance gets which name."""

import pytest

from cns_bridge.bus.presence import instances, processes
from cns_bridge.integrations.coding import clients, names
from cns_bridge.integrations.coding.clients.base import Caller

CLAUDE, CODEX = clients.named("claude"), clients.named("codex")


@pytest.fixture
def start(bus):
    """Starts a process that stands for a client, and gives its mark."""
    bus.record("coder")
    names.enrol(bus.home, "coder", CLAUDE, "/app", "writes")

    def start(*words):
        process = bus.spawn("sh", "-c", "read line", *words, stdin=-1)
        start.processes[mark := processes.mark_of(process.pid)] = process
        return mark

    start.processes = {}
    return start


def end(start, mark):
    start.processes[mark].kill()
    start.processes[mark].wait()


def take(bus, process, session, client=CLAUDE):
    return names.take(bus.home, "coder", client, Caller(process, session))


def test_a_name_stays_with_its_process_and_returns_to_its_conversation(bus, start):
    first, second = start(), start()
    assert [take(bus, first, "a"), take(bus, second, "b"), take(bus, second, "c")] == [
        "coder",
        "coder-2",
        "coder-2",
    ]
    assert names.of_server(bus.home, "coder", CLAUDE, Caller(second)) == "coder-2"
    third = start()
    assert take(bus, third, "b") == "coder-3"  # its own is in use
    for mark in (first, second, third):
        end(start, mark)
    assert instances.profile(bus.path, "coder-2")["activity"] is None
    resumed = start()
    assert names.of_server(bus.home, "coder", CLAUDE, Caller(resumed)) == "coder"
    assert take(bus, resumed, "c") == names.of_server(bus.home, "coder", CLAUDE, Caller(resumed)) == "coder-2"
    assert take(bus, start(), "d") == "coder"


def test_another_agents_name_is_never_taken(bus, start):
    bus.record("coder-2")
    take(bus, start(), "a")
    second = start()
    assert take(bus, second, "b") == "coder-3"
    assert [names.numbered_after(bus.home, f"coder{end}") for end in ("", "-2", "-3")] == ["", "", "coder"]
    end(start, second)
    bus.home.registry.remove("coder-3")
    bus.record("coder-3")
    assert take(bus, start(), "b") == "coder-4"


def test_one_daemon_holds_many_instances(bus, start):
    daemon = start("app-server")
    assert [take(bus, daemon, session, CODEX) for session in "aba"] == ["coder", "coder-2", "coder"]
    assert names.of_server(bus.home, "coder", CODEX, Caller(daemon, "b")) == "coder-2"
    names.release(bus.home, "coder", Caller(daemon, "a"))
    assert take(bus, daemon, "c", CODEX) == "coder"


def test_what_it_says_lasts_as_long_as_its_conversation(bus, start):
    take(bus, first := start(), "a")
    names.describe(bus.home, "coder", "mends\nthe lexer")
    assert "mends the lexer" in bus.cns("status").stdout
    end(start, first)
    take(bus, start(), "b")
    assert instances.profile(bus.path, "coder")["does"] == "writes"


def test_a_process_id_that_is_used_again_is_another_process(start):
    mark = start()
    assert processes.is_running(mark) and not processes.is_running(f"{mark}1")
