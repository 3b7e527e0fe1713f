import pytest

from cns_bridge import SettingsError
from cns_bridge.runtime.settings import settings_of


def test_pulses_print_their_frames_and_a_reset_ends_an_error(bus):
    bus.configure('[actions.grip]\nrun = ["false"]\n[nmi.bindings]\ninteract = "grip"')
    bus.start("transport", "nmi")
    frame = bus.json("pulse", "Navigate", 0, -4, "-.0", "--gravity", 0.9, "--avoid", "error,idle")
    assert (frame["fulfillment_status"], frame["sensor_data"]["positional_delta"]) == ("Success", [0, -1, 0])
    assert "ReThink: it costs" in bus.cns("pulse", "equip", "--energy", 0.1, code=1).stdout
    assert "exited with status 1" in bus.cns("pulse", "interact", code=1).stdout
    assert bus.json("pulse", "--state")["state"] == "error"
    frame = bus.json("pulse", "--reset")
    assert (frame["state"], frame["slots"]) == ("idle", ["arms"])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("", "give an intent"),
        ("fly", "navigate, interact"),
        ("navigate 1 2", "three coordinates"),
        ("rest --gravity 2", "gravity must be"),
        ("rest --require tail", "head, torso"),
    ],
)
def test_wrong_usage_names_the_cause(bus, arguments, cause):
    assert cause in bus.cns("pulse", *arguments.split(), code=2).stderr


def test_no_pulse_is_left_waiting_in_a_stopped_bus(bus):
    assert "nothing was sent" in bus.cns("pulse", "rest", code=1).stderr
    assert not list(bus.record("human").outbox.glob("*.uscp.json"))


@pytest.mark.parametrize(
    ("toml", "cause"),
    [
        ("[actions.a]", "give either run"),
        ('[actions.a]\nrun = ["true"]\nsend = "motor"', "give either run"),
        ('[actions.a]\nrun = ["true"]\nneeds = ["tail"]', "head, torso"),
        ('[nmi.bindings]\nfly = "a"', "navigate, interact"),
        ('[actions.park]\nsend = "motor"\n[nmi.bindings]\nrest = "prak"', "did you mean 'park'"),
    ],
)
def test_faulty_settings_are_explained(bus, toml, cause):
    bus.configure(toml)
    with pytest.raises(SettingsError, match=cause):
        settings_of(bus.home)
