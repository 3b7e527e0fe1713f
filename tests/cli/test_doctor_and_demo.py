"""cns doctor and cns demo."""

import psutil


def details(report, status):
    return "\n".join(check["detail"] for check in report["checks"] if check["status"] == status)


def test_a_sound_bus_passes_and_unread_mail_is_only_a_warning(bus):
    bus.up().record("away")
    bus.cns("send", "away", "x")
    report = bus.json("doctor")
    assert report["ok"] and "to the transport and back" in details(report, "ok")
    assert "away has 1 packet waiting and no reader" in details(report, "warning")
    assert bus.lines("inbox") == []


def test_every_fault_is_named_in_one_run(bus):
    bus.configure('[agents.ghost]\nrun = ["no-such-program"]')
    for name in ("open", "keyless", "boxless"):
        bus.record(name)
    bus.home.registry.key("open").path.chmod(0o644)
    bus.home.registry.key("keyless").path.unlink()
    bus.record("boxless").inbox.rmdir()
    report = bus.json("doctor", code=1)
    assert not report["ok"]
    for expected in ("transport is stopped", "chmod 600", "rotate keyless", "of boxless", "no-such-program"):
        assert expected in details(report, "fault")


def test_broken_settings_are_a_fault_and_the_other_checks_still_run(bus):
    bus.configure("[limits]\nmax_nestng = 9")
    report = bus.json("doctor", code=1)
    assert details(report, "fault").count("did you mean 'max_nesting'") == 1
    assert "readable and private" in details(report, "ok")


def test_the_demo_runs_in_a_home_of_its_own_and_leaves_nothing(bus, tmp_path):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    before = sorted(bus.path.rglob("*"))
    report = bus.json("demo", env={"TMPDIR": str(scratch)}, timeout=800)
    assert report["ok"] and {"command": "cns ask upper hello", "output": "HELLO"} in report["steps"]
    assert sorted(bus.path.rglob("*")) == before and not list(scratch.iterdir())
    commands = [" ".join(process.info["cmdline"] or ()) for process in psutil.process_iter(["cmdline"])]
    assert not [command for command in commands if str(scratch) in command]
