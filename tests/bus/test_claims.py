"""One reader at a time has a packet, for as long as that reader lives."""

import sys
from concurrent.futures import ThreadPoolExecutor
from subprocess import PIPE

import pytest

from cns_bridge.bus.fs.folder import Place
from cns_bridge.bus.fs.locks import agent_lock, locks_on
from tests.client.mailbox import Mailbox, mail, messages
from tests.support import PATIENCE, until

PILOT = """
import os, sys, cns_bridge
pilot = cns_bridge.Agent("pilot", cns_bridge.FileSystemTransport(*sys.argv[1:]))
"""
HOLD = "claim = pilot.claim(60); print(claim.packet.body.message, flush=True); sys.stdin.read()"


@pytest.fixture
def box(tmp_path):
    return Mailbox(tmp_path)


@pytest.fixture
def reader(bus, box):
    """Runs code with the agent in a process, which ends when its input does."""

    def start(code, **options):
        command = sys.executable, "-c", PILOT + code, box.inbox, box.outbox
        return bus.spawn(*command, stdin=PIPE, stdout=PIPE, text=True, **options)

    return start


def kill_when_it_has_spoken(process):
    assert process.stdout.readline()
    process.kill()
    process.wait()


def test_a_block_that_raises_makes_a_dead_letter_with_the_error(box):
    box.put(mail("bad"))
    with pytest.raises(KeyError), box.agent().claim():
        raise KeyError("fuel")
    assert (box.files(), box.dead_messages()) == ([], ["bad"])
    assert "KeyError" in box.reasons()


def test_a_failed_packet_is_not_offered_again_while_the_dead_letters_are_out_of_reach(box):
    box.dead.write_text("a file in the way")
    box.put(mail("bad"), mail("good"))
    pilot = box.agent()
    pilot.claim().fail("no fuel")
    assert messages(pilot.poll()) == ["good"]
    box.dead.unlink()
    until(lambda: pilot.receive() or not box.files())
    assert box.dead_messages() == ["bad"]
    assert "no fuel" in box.reasons()


def test_an_interrupted_block_puts_the_packet_back(box):
    box.put(mail("again"))
    with pytest.raises(KeyboardInterrupt), box.agent().claim():
        raise KeyboardInterrupt
    assert messages(box.agent().poll()) == ["again"]


def test_an_ended_claim_has_no_power_over_the_next_one(box):
    box.put(mail("kept"))
    pilot = box.agent()
    first = pilot.claim()
    first.release()
    second = pilot.claim(PATIENCE)
    first.finish()
    second.release()
    assert messages(box.agent().poll()) == ["kept"]


def test_closing_goes_offline_but_keeps_an_unfinished_claim(box):
    box.put(mail())
    pilot, locks = box.agent(), locks_on(Place.resolved(box.inbox).open())
    with pilot.claim():
        assert locks.is_held(agent_lock("pilot"))
        pilot.close()
        assert not locks.is_held(agent_lock("pilot"))
        assert box.agent().receive() is None
    assert box.files() == []


def test_competing_processes_and_threads_take_each_packet_once(box, reader):
    code = "print(flush=True); input(); print(*(packet.body.message for packet in pilot.poll()))"
    processes, shared = [reader(code) for _ in range(4)], box.agent()
    box.put(*(mail(str(number)) for number in range(1000)))
    for process in processes:
        process.stdout.readline()
    for process in processes:
        print(file=process.stdin, flush=True)
    with ThreadPoolExecutor() as pool:
        shares = list(pool.map(lambda agent: messages(agent.poll()), [shared, shared, shared, box.agent()]))
    shares += [process.stdout.read().split() for process in processes]
    assert sorted(int(number) for share in shares for number in share) == list(range(1000))
    assert box.files() == []


def test_a_slow_reader_keeps_its_claim_and_a_dead_one_loses_it(box, reader):
    box.put(mail("work"))
    holder, pilot = reader(HOLD), box.agent()
    assert holder.stdout.readline() == "work\n"
    assert pilot.receive(1.5) is None
    assert box.transport().list_inbox() == []
    holder.kill()
    assert pilot.receive(PATIENCE).body.message == "work"


def test_a_claim_from_another_host_is_not_judged(box, reader, monkeypatch):
    box.put(mail("work"))
    kill_when_it_has_spoken(reader(HOLD, env={"CNS_HOST": "elsewhere"}))
    assert box.agent().receive() is None
    monkeypatch.setenv("CNS_HOST", "elsewhere")
    assert box.agent().receive().body.message == "work"


@pytest.mark.parametrize("finder", ["pilot", "other"])
def test_the_fifth_death_makes_a_dead_letter(box, reader, finder):
    box.put(mail("poison"))
    for _ in range(5):
        kill_when_it_has_spoken(reader(HOLD))
    assert box.agent(finder).receive() is None
    assert box.agent().receive() is None
    assert box.dead_messages() == ["poison"]
    assert "5 readers died" in box.reasons()


@pytest.mark.parametrize("before", ["", "pilot.close()"])
def test_a_forked_child_does_not_keep_its_dead_parents_claim(box, reader, before):
    box.put(mail("work"))
    code = f"""
claim = pilot.claim(60)
{before}
if os.fork() == 0:
    claim.finish()
    print("forked", flush=True)
sys.stdin.read()
"""
    parent = reader(code)
    kill_when_it_has_spoken(parent)
    assert box.agent().receive(PATIENCE).body.message == "work"
    parent.communicate(timeout=PATIENCE)


def test_a_forked_child_reads_as_a_reader_of_its_own(box, reader):
    box.put(mail("1"), mail("2"))
    code = """
claim = pilot.claim(60)
if os.fork() == 0:
    print(*(packet.body.message for packet in pilot.poll()), flush=True)
    os._exit(0)
os.wait()
claim.finish()
"""
    assert reader(code).communicate(timeout=PATIENCE)[0] == "2\n"
    assert box.files() == []
