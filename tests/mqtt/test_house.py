"""Actions that publish through the bridge, and the house of the guide, against Mosquitto."""

import json

import pytest

from cns_bridge.contracts.schemas import MQTT_PUBLISH_SCHEMA
from cns_bridge.errors import BounceError
from tests.mqtt.mosquitto import Device, Mosquitto, configure_bridge, start_bridge
from tests.nmi.rig import fire, heard
from tests.support import PATIENCE, until

LAMP = '[actions.lamp]\nmqtt = "zigbee2mqtt/{area} Lamp/set"\ndata = { state = "ON" }\nallow = ["mic"]\n'


def told(device):
    message = device.heard()
    return message.topic, json.loads(message.payload)


def test_only_nmi_names_a_topic_and_a_refusal_by_the_broker_reaches_a_person(bus):
    (rules := bus.path.parent / "acl").write_text("topic readwrite zigbee2mqtt/Hall Lamp/set\n")
    broker = Mosquitto(bus, f"acl_file {rules}")
    configure_bridge(bus, broker.port, settings=LAMP + f"timeout = {PATIENCE}")
    bus.start("transport", "nmi")
    start_bridge(bus)
    mic, human, pincher = map(bus.connect, ("mic", "human", "pincher"))
    with Device(broker, "zigbee2mqtt/Hall Lamp/set") as device:
        asked = {"name": "zigbee2mqtt/Hall Lamp/set", "data": {"state": "OFF"}, "retain": False}
        with pytest.raises(BounceError, match="it takes no mail"):
            mic.ask("mqtt", data=asked, intent="command", schema=MQTT_PUBLISH_SCHEMA, timeout=PATIENCE)
        fire(pincher, "lamp", "mic", slots={"area": "Hall"})
        assert told(device) == ("zigbee2mqtt/Hall Lamp/set", {"state": "ON"})
    assert heard(mic).data["fulfillment_status"] == "Success"

    fire(pincher, "lamp", "mic", slots={"area": "Cellar"})
    assert heard(mic).data["fulfillment_status"] == "Failure"
    assert "'zigbee2mqtt/Cellar Lamp/set': the broker answered: Not authorized" in heard(human).text


def test_a_timers_command_waits_for_the_bridge_and_any_other_expires(bus):
    broker = Mosquitto(bus)
    configure_bridge(bus, broker.port, settings=LAMP + "timeout = 0.5")
    bus.start("transport", "nmi")
    human, pincher = bus.connect("human"), bus.connect("pincher")
    fire(pincher, "lamp", "mic", slots={"area": "Stale"})
    fire(pincher, "lamp", "mic", slots={"area": "Timed"}, is_timer=True)
    until(lambda: "gets it when it is back" in heard(human).text)
    with Device(broker, "#") as device:
        start_bridge(bus)
        assert device.heard().topic == "zigbee2mqtt/Timed Lamp/set"
