"""A home, a journal segment or a database that is deleted, replaced or damaged under running services."""

import shutil
import subprocess

import psutil
import pytest

from cns_bridge.bus.journal import frames
from cns_bridge.bus.journal.audit import audit
from cns_bridge.runtime import roster
from tests.nmi.rig import heard
from tests.support import CNS, PATIENCE, is_alive, until


def faults(bus, check):
    report = bus.json("doctor", code=1)
    return [one["detail"] for one in report["checks"] if (one["name"], one["status"]) == (check, "fault")]


def test_a_supervised_bus_ends_when_its_home_is_moved_and_leaves_the_path_alone(bus):
    supervisor = bus.spawn(CNS, "up", "--quiet", stderr=subprocess.PIPE, text=True)
    until(lambda: all(state.state == "running" for state in roster.states(bus.home)), every=0.1)
    family = [child.pid for child in psutil.Process(supervisor.pid).children()]
    moved = bus.path.rename(bus.path.with_name("moved"))
    said = supervisor.communicate(timeout=PATIENCE)[1]
    assert supervisor.returncode == 1 and f"the home {bus.path} was deleted or moved" in said
    assert "was deleted or moved" in (moved / "state/logs/supervisor.log").read_text()
    until(lambda: not any(map(is_alive, family)))
    assert not bus.path.exists()


@pytest.mark.parametrize("fate", ["deleted", "replaced"])
def test_services_that_run_alone_end_without_their_home(bus, fate):
    bus.start("transport", "ledger", stderr=subprocess.PIPE, text=True)
    bus.connect("ann").ask("ledger", schema="cns/state/v1", timeout=PATIENCE)
    bus.disconnect()
    if fate == "deleted":
        # Until it sees that the whole home is going, the transport may put its live segment back.
        until(lambda: shutil.rmtree(bus.path, ignore_errors=True) or not bus.path.exists())
    else:
        copy = shutil.copytree(bus.path, bus.path.with_name("copy"), ignore=shutil.ignore_patterns(".*"))
        bus.path.rename(bus.path.with_name("old"))
        copy.rename(bus.path)
    for process in bus.running.values():
        said = process.communicate(timeout=PATIENCE)[1]
        assert process.returncode == 1 and f"stopping: the home {bus.path} " in said
    assert bus.path.exists() == (fate == "replaced")


def test_a_deleted_segment_and_database_are_put_back_and_doctor_names_both(bus):
    ann = bus.start("transport", "guardian").connect("ann")
    ann.remember("the spare key is under the mat")
    segment = frames.segment_path(bus.home.journal, 1)
    memory = bus.home.state / "guardian/memory.sqlite"
    for path in (segment, *memory.parent.glob("memory.sqlite*")):
        path.unlink()
    ann.remember("the dinghy leaks")
    words = [path.with_name(f"{path.name}.loss") for path in (segment, memory)]
    until(lambda: all(word.exists() for word in words))
    for service in ("transport", "guardian"):
        bus.kill(service)
    bus.start("transport", "guardian")
    assert "under the mat" in (recalled := str(ann.recall())) and "leaks" in recalled
    assert audit(bus.home).fault is None
    first, second = faults(bus, "losses")
    assert f"{segment} was deleted" in first and f"{memory} was deleted" in second
    for word in words:
        word.unlink()
    assert faults(bus, "losses") == []


def test_an_agent_with_a_damaged_record_waits_for_it_and_holds_up_no_other(bus):
    bus.configure('[agents.hurt]\nrun = ["cat"]\n[agents.well]\nrun = ["cat"]')
    path = bus.home.state_of("handled") / "hurt.sqlite"
    path.write_bytes(junk := b"not a database " * 100)
    ann = bus.start("transport", "poller").connect("ann")
    ann.send(message="at last", destination_id="hurt")
    assert ann.ask("well", "hi", timeout=PATIENCE).text == "hi"
    (fault,) = faults(bus, "databases")
    assert f"{path} is damaged" in fault and "move it aside" in fault
    assert f"{path} is damaged" in (bus.home.logs / "poller.log").read_text()
    assert f"{path} is damaged" in bus.cns("serve", "hurt", "--", "cat", code=1).stderr
    assert path.read_bytes() == junk
    path.rename(path.with_name("aside"))
    assert heard(ann).text == "at last"


def test_damage_that_a_packet_meets_ends_the_service_by_name_and_the_packet_waits(bus):
    ann = bus.start("transport", "guardian").connect("ann")
    for number in range(8):
        ann.remember(f"note {number} " + "of many words " * 100)
    bus.stop("guardian")
    path = bus.home.state / "guardian/memory.sqlite"
    sound = path.read_bytes()
    path.write_bytes(damaged := sound[:4096] + b"\xff" * (len(sound) - 4096))
    guardian = bus.spawn(CNS, "run", "guardian", stderr=subprocess.PIPE, text=True)
    with pytest.raises(TimeoutError):
        ann.recall(timeout=0.01)
    assert f"Error: {path} is damaged" in guardian.communicate(timeout=PATIENCE)[1]
    assert path.read_bytes() == damaged and bus.json("status")["dead_letters"] == 0
