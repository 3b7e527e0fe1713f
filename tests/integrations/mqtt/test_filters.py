"""A change to `subscribe`, against Mosquitto."""

from tests.integrations.mqtt.mosquitto import Mosquitto, configure_bridge, start_bridge
from tests.support import PATIENCE


def test_new_filters_keep_what_the_broker_held_and_end_the_old_ones(bus):
    broker = Mosquitto(bus)
    configure_bridge(bus, broker.port, subscribe=["leak", "old"])
    watch = bus.start("transport").connect("watch")
    watch.subscribe("mqtt.**")
    start_bridge(bus)
    bus.stop("mqtt")
    broker.publish("leak", b"wet")

    settings = bus.path / "cns.toml"
    settings.write_text(settings.read_text().replace('["leak", "old"]', '["leak", "new"]'))
    start_bridge(bus)
    broker.publish("old", b"unwanted")
    broker.publish("new", b"wanted")

    assert [watch.receive(PATIENCE).text for _ in range(2)] == ["wet", "wanted"]
