from contextlib import closing

import pytest

from cns_bridge import HomeError, PacketBuilder
from cns_bridge.nmi import ClawNmiAdapter
from cns_bridge.nmi.orders import Order
from cns_bridge.nmi.store import Store
from cns_bridge.runtime.settings.actions import NmiSettings
from tests.nmi.rig import action, fire, heard, held, pulse, send_pulse, starts, state
from tests.support import Bus, until


def test_energy_slots_position_and_error_survive_a_kill(bus):
    bus.configure(action("grip", "exit 1") + '[nmi]\nrecovery_per_second = 0\nbindings = {interact = "grip"}')
    human = bus.start("transport", "nmi").connect("human")
    pulse(human, "navigate", target_coordinates=(0, 0, 5))
    pulse(human, "interact")
    before = state(human)
    bus.kill("nmi")
    bus.start("nmi")
    assert state(human) == before
    assert (before["state"], before["slots"], before["position"]) == ("error", ["arms"], [0, 0, 1])
    assert bus.metric("nmi", "cns_energy") == before["energy"] < 10
    assert bus.metric("nmi", 'cns_claw_state{state="error"}') == 1


@pytest.mark.parametrize(("durability", "end"), [("disk", Bus.kill), ("process", Bus.stop)])
def test_only_what_is_idempotent_or_never_began_runs_after_an_interruption(tmp_path, durability, end):
    with Bus(tmp_path / "other", durability) as bus:
        bus.configure(held("drill", workers=1) + held("park", idempotent=True))
        human, pincher = bus.connect("human"), bus.connect("pincher")
        bus.start("transport", "nmi")
        ids = [fire(pincher, name).body.data["stimulus_id"] for name in ("drill", "park", "drill")]
        until(lambda: starts(bus, "drill") and starts(bus, "park") and state(human)["actions_waiting"])
        end(bus, "nmi")
        (bus.path / "go").touch()
        bus.start("nmi")
        frames = {reply.header.correlation_id: reply.body.data for reply in (heard(human) for _ in ids)}
        assert [(frames[one]["fulfillment_status"], frames[one]["may_have_run"]) for one in ids] == [
            ("Failure", True),
            ("Success", False),
            ("Success", False),
        ]
        assert (starts(bus, "drill"), starts(bus, "park"), state(human)["state"]) == (2, 2, "error")


def test_a_command_put_back_in_the_inbox_never_acts_twice(routing):
    bus = routing
    bus.configure(
        held("drill", workers=1) + '[nmi]\nrecovery_per_second = 0\nbindings = {interact = "drill"}'
    )
    human, inbox = bus.connect("human"), bus.record("nmi").inbox
    for intent in ("interact", "interact", "equip"):
        send_pulse(human, intent)
    until(lambda: len(list(inbox.glob("*.uscp.json"))) == 3)
    copies = {path: path.read_bytes() for path in inbox.glob("*.uscp.json")}

    def put_back():
        for path, content in copies.items():
            path.write_bytes(content)
            (inbox / f"copy-{path.name[-20:]}").write_bytes(content)
        until(lambda: not list(inbox.glob("*.uscp.json")))
        return state(human)

    bus.start("nmi")
    heard(human)
    assert put_back()["actions_waiting"] == 1
    (bus.path / "go").touch()
    energy = [heard(human).body.data["energy"] for _ in range(2)][-1]
    bus.kill("nmi")
    bus.start("nmi")
    assert (put_back()["energy"], starts(bus, "drill"), human.receive()) == (energy, 2, None)


def order(second):
    packet = PacketBuilder("human").with_data(intent_type="rest").build()
    packet.header.timestamp = f"2020-01-01T00:{second // 60:02}:{second % 60:02}Z"
    return Order.read(packet, 0.0, NmiSettings())


def test_the_record_is_bounded_and_still_stops_old_commands(tmp_path):
    orders = [order(second) for second in range(200)]
    with closing(Store(tmp_path / "db", ClawNmiAdapter(), flush=False, kept=50)) as store:
        for one in orders:
            store.finish(one)
    with closing(Store(tmp_path / "db", ClawNmiAdapter(), flush=False)) as store:
        assert sum(map(store.has_handled, orders)) == 50
        assert all(store.has_handled(one) or store.may_have_forgotten(one) for one in orders)
        assert not store.may_have_forgotten(order(200))


def test_a_damaged_record_is_named(tmp_path):
    (tmp_path / "db").write_text("not a database" * 100)
    with pytest.raises(HomeError, match="is damaged"):
        Store(tmp_path / "db", ClawNmiAdapter(), flush=False)
