"""A command's thread gets ready while its start is being recorded, and runs it only once that has succeeded."""

import threading
from types import SimpleNamespace

import pytest

from cns_bridge.nmi.actuator import Actuator, Job
from cns_bridge.nmi.speakers import Speakers
from cns_bridge.runtime.settings.actions import ActionSettings
from tests.support import PATIENCE, until


def test_a_command_runs_only_after_its_start_is_recorded(bus, tmp_path):
    actuator, record, ran = (
        Actuator(bus.connect("ann"), Speakers(bus.home, print), lambda: None),
        tmp_path / "record",
        tmp_path / "ran",
    )
    order = SimpleNamespace(action="act", packet_id="p", depth=1, request=dict)

    def job(*command):
        return Job(order, None, ActionSettings(run=tuple(map(str, command))), PATIENCE, 0.0)

    def full_disk():
        raise OSError("full")

    with pytest.raises(OSError, match="full"):
        actuator.start(job("touch", ran), full_disk)
    until(lambda: not any(thread.name == "action" for thread in threading.enumerate()))
    assert not ran.exists() and actuator.finished() is None

    actuator.start(job("cp", record, ran), lambda: record.write_text("recorded"))
    assert until(actuator.finished)[1].status.ok
    assert ran.read_text() == "recorded"
    actuator.stop()
