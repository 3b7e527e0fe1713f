"""Kills a backup, or a restore, at each change on disk, and checks what it left. Prints the number of trials.

LD_PRELOAD=faults.so python -m tests.crash.backups FOLDER backup|restore
"""

import os
import shutil
import signal
import sys
from pathlib import Path

import pytest

from cns_bridge import CnsError, connect
from cns_bridge.bus.backup.making import back_up
from cns_bridge.bus.backup.restoring import restore
from cns_bridge.bus.home import Home
from tests.crash.faults import Injector, points
from tests.crash.sweep import forked
from tests.crash.world import World, skip_waits

SETTINGS = 'durability = "disk"  # the original'
CHART = os.urandom(50_000)  # so that the backup takes several writes


def check_whole(home):
    assert (home / "cns.toml").read_text() == SETTINGS and (home / "chart").read_bytes() == CHART
    assert (home / "state/restored.json").exists()
    with connect("bob", home) as bob:
        assert bob.receive(0).text == "waiting"


class Backup:
    """It replaces an earlier one."""

    def __init__(self, original, earlier):
        self._original, self._earlier = original, earlier

    def prepare(self, folder):
        shutil.copyfile(self._earlier, folder / "file")

    def act(self, folder):
        back_up(self._original, folder / "file")

    def check(self, folder):
        for number, file in enumerate(sorted(folder.iterdir())):
            try:
                restore(file, home := Home(folder.parent / f"home-{number}"))
            except CnsError:
                assert file.name != "file" and not home.path.exists()
            else:
                check_whole(home.path)
        self.act(folder)
        assert os.listdir(folder) == ["file"]


class Restore(Backup):
    def prepare(self, folder):
        pass

    def act(self, folder):
        restore(self._earlier, Home(folder / "home"))

    def check(self, folder):
        home = Home(folder / "home")
        if not home.exists:
            left = set(os.listdir(home.path) if home.path.exists() else [])
            if left:
                with pytest.raises(CnsError, match=r"restore .* cut short"):
                    connect("bob", home.path)
                assert set(os.listdir(home.path)) == left
            if left - {".restoring"}:
                with pytest.raises(CnsError, match="not empty"):
                    self.act(folder)
                shutil.rmtree(home.path)
            self.act(folder)
        check_whole(home.path)


def trial(scenario, folder, fault=None, at=0):
    """Without a fault, it gives the calls."""
    (disk := folder / "disk").mkdir(parents=True)
    scenario.prepare(disk)

    def act():
        injector = Injector(disk, fault, at)
        scenario.act(disk)
        injector.end()
        return injector.calls

    if not fault:
        return act()
    assert forked(report := folder / "report", act) == -signal.SIGKILL, report.read_text()
    scenario.check(disk)
    shutil.rmtree(folder)
    return None


def main(folder, name):
    skip_waits()
    folder = Path(folder).resolve()
    (original := Home(folder / "original")).init()
    original.settings_file.write_text(SETTINGS)
    (original.path / "chart").write_bytes(CHART)
    original.registry.ensure("bob")
    world = World(original.path)
    world.agent("human").send(message="waiting", destination_id="bob")
    world.settle()
    world.close()
    back_up(original, earlier := folder / "earlier")
    scenario = {"backup": Backup, "restore": Restore}[name](original, earlier)
    calls = trial(scenario, folder / "plain")
    # The first and last steps of a restore differ most. Between them it only unpacks one file after another.
    chosen = [at for at in points(calls, "kill") if at < 4 or at > len(calls) - 16 or at % 16 == 0]
    for at in chosen:
        print("killed before", calls[at : at + 1], file=sys.stderr)
        trial(scenario, folder / "trial", "kill", at)
    print(len(chosen))


if __name__ == "__main__":
    main(*sys.argv[1:])
