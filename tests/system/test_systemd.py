"""The seven services with no supervisor, and the units that run them so."""

import os
import re
import shutil
import subprocess

import pytest

from cns_bridge.cli.running import demo
from cns_bridge.runtime import control, roster
from tests.support import CNS, PATIENCE, ROOT, Bus, until

needs_systemd = pytest.mark.skipif(
    not shutil.which("systemd-analyze"), reason="systemd-analyze is not installed"
)


def install(home, into, *options):
    command = [ROOT / "deploy/install-systemd", "--home", home, "--cns", CNS, "--into", into, *options]
    return subprocess.run(command, capture_output=True, text=True)


def tour(bus):
    stage = demo.Stage(bus.home, print)
    demo.tour(stage)
    assert bus.json("status")["supervisor_pid"] is None
    return stage.steps


def allowed_calls(group):
    listing = subprocess.check_output(["systemd-analyze", "syscall-filter", "--no-pager", group], text=True)
    names = [line.strip() for line in listing.splitlines()[1:] if re.fullmatch(r"\s+@?[\w-]+", line)]
    return {call for name in names for call in (allowed_calls(name) if name[0] == "@" else [name])}


def test_the_tour_passes_on_seven_services_run_alone(bus):
    demo.furnish(bus.home)
    assert len(tour(bus.start(*roster.SERVICE_CLASSES))) > 20


def test_the_installer_names_what_is_missing(bus, tmp_path):
    assert "cns init" in install(tmp_path / "nowhere", tmp_path / "units").stderr
    assert "no user named" in install(bus.path, tmp_path / "units", "--system", "no-such-user").stderr
    assert not (tmp_path / "units").exists()


@pytest.mark.systemd
@needs_systemd
@pytest.mark.parametrize("manager", ["--user", "--system"])
def test_the_units_verify(tmp_path, manager):
    units = tmp_path / "units"
    with Bus(tmp_path / "a 100% home") as bus:
        options = ["--system", "nobody", "--writable", "/mnt/the fleet"] if manager == "--system" else []
        assert install(bus.path, units, *options).returncode == 0
    instances = [f"cns@{name}.service" for name in roster.every_name()]
    assert sorted(re.findall(r"cns@\w+\.service", (units / "cns.target").read_text())) == sorted(instances)

    def complaints():
        done = subprocess.run(
            ["systemd-analyze", "verify", manager, "--man=no", "cns.target", *instances],
            env={**os.environ, "SYSTEMD_UNIT_PATH": f"{units}:", "XDG_RUNTIME_DIR": str(tmp_path)},
            capture_output=True,
            text=True,
        )
        # systemd discourages the user nobody, which is the only one that every machine has.
        return done.returncode, [
            line for line in done.stderr.splitlines() if "cns" in line and "nobody" not in line
        ]

    assert complaints() == (0, [])
    with (units / "cns@.service").open("a") as unit:
        unit.write("Restart=sometimes\n")
    assert complaints()[1]


# What the system unit's ProtectSystem, ReadWritePaths, PrivateTmp and CapabilityBoundingSet come to.
CONFINED = """
mount --bind "$CNS_HOME" "$CNS_HOME" && mount -t tmpfs tmpfs /var/tmp && mount -o remount,bind,ro / &&
! touch /etc/cns-must-not-be-writable 2>/dev/null &&
TMPDIR=/var/tmp exec setpriv --no-new-privs --bounding-set=-all --inh-caps=-all strace -f -c -o "$@"
"""


@pytest.mark.systemd
@needs_systemd
@pytest.mark.skipif(os.geteuid() != 0 or not shutil.which("strace"), reason="it needs root and strace")
def test_the_tour_passes_under_the_units_hardening(bus):
    demo.furnish(bus.home)
    counts = {name: bus.path / f"{name}.calls" for name in roster.SERVICE_CLASSES}
    confined = [
        bus.spawn("unshare", "--mount", "sh", "-c", CONFINED, "sh", file, CNS, "run", name, group=True)
        for name, file in counts.items()
    ]
    until(lambda: all(state.state == "running" for state in roster.states(bus.home)))
    tour(bus)
    control.stop(bus.home)
    assert [process.wait(PATIENCE) for process in confined] == [0] * 7
    used = {line.split()[-1] for file in counts.values() for line in file.read_text().splitlines()[2:-2]}
    assert "fcntl" in used
    assert used - allowed_calls("@system-service") == set()
