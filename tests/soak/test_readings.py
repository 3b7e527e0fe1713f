"""The soak of tests/bench/bench_history.py at a small size, with real services."""

from cns_bridge.bus.journal import frames
from cns_bridge.bus.journal.budget import Account
from tests.bench.bench_history import BYTES_A_READING, TOPIC, is_compressed
from tests.support import PATIENCE, until

BUDGET = 200_000
SETTINGS = f"""
[ledger]
max_readings_bytes = {BUDGET}

[triggers.shallow]
topic = "{TOPIC}"
field = "metres"
below = 1
action = "alarm"

[actions.alarm]
send = "skipper"
message = "only {{value}} m"
allow = ["sounder"]
"""


def bytes_in(*paths):
    return sum(path.stat().st_size for path in paths)


def test_ten_budgets_of_readings_leave_one_and_the_story_of_an_action(bus):
    bus.configure(SETTINGS)
    home, skipper = bus.home, bus.connect("skipper")
    sounder = bus.start("transport", "ledger", "pincher", "nmi").connect("sounder")
    first, shallow = (sounder.publish(TOPIC, data={"metres": metres}) for metres in (5, 0.5))
    alarm = skipper.receive(PATIENCE)
    for number in range(10 * BUDGET // BYTES_A_READING):
        sounder.publish("boat.wind" if number else TOPIC, data={"metres": 2 + number % 900 / 10})
    sounder.ask("transport", "has it all been routed?", timeout=PATIENCE)
    until(lambda: is_compressed(home) and Account.read(home).used <= BUDGET)

    assert skipper.trace(alarm.id)["nodes"][0]["id"] == shallow.id
    kept = [node["id"] for node in bus.lines("ledger", "export", "--agent", "sounder")]
    assert first.id not in kept and 200 < len(kept) < BUDGET // 100
    assert Account.read(home).used / len(kept) < 300
    assert bytes_in(*home.journal.iterdir()) < BUDGET / 2 and len(frames.segments(home.journal)) < 20
    assert bytes_in(home.state / "ledger" / "index.sqlite") < 2 * BUDGET
    assert bus.json("ledger", "verify")["dropped"] > 6000
    human = bus.connect("human")
    assert "max_readings_bytes" in human.receive(PATIENCE).text and human.receive(0) is None
