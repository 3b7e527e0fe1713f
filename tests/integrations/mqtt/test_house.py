"""Actions that publish through the bridge, and the house of the guide, against Mosquitto."""

import json

import pytest

from cns_bridge.contracts.schemas import MQTT_PUBLISH_SCHEMA
from cns_bridge.errors import BounceError
from cns_bridge.runtime import control
from tests.integrations.mqtt.mosquitto import Device, Mosquitto, configure_bridge, start_bridge
from tests.nmi.rig import fire, heard
from tests.support import PATIENCE, ROOT, until

LAMP = '[actions.lamp]\nmqtt = "zigbee2mqtt/{area} Lamp/set"\ndata = { state = "ON" }\nallow = ["mic"]\n'


def told(device):
    message = device.heard()
    return message.topic, json.loads(message.payload)


def test_the_house(bus):
    broker, settings = Mosquitto(bus), (ROOT / "examples/house.toml").read_text()
    guide = (ROOT / "docs/guides/house.md").read_text()
    assert all(block.partition("```")[0] in settings for block in guide.split("```toml\n")[1:])
    bus.configure(
        settings.replace("1883", str(broker.port)).replace('"5m"', '"1s"').replace('"10m"', '"1s"')
        + "[pincher]\nmax_age = 600"
    )
    control.prepare(bus.home)
    bus.start("transport", "nmi", "pincher")
    start_bridge(bus)
    human = bus.connect("human")
    with Device(broker, "zigbee2mqtt/hall lamp/set", "zigbee2mqtt/Chime/set") as device:
        device.publish("zigbee2mqtt/kitchen", '{"temperature": 21.5}')
        device.publish("zigbee2mqtt/daylight", '{"illuminance": 4}')
        device.publish("zigbee2mqtt/hall motion", '{"occupancy": true}')
        assert [told(device), told(device)] == [
            ("zigbee2mqtt/hall lamp/set", {"state": state}) for state in ("ON", "OFF")
        ]
        for _ in range(2):
            device.publish("zigbee2mqtt/button", '{"action": "single"}')
            assert told(device) == ("zigbee2mqtt/Chime/set", {"alarm": True})
        device.publish("zigbee2mqtt/front door", '{"contact": false, "battery": 12}')
        assert {heard(human).text, heard(human).text} == {
            "The battery of front_door is down to 12 %.",
            "The front door has been left open.",
        }
    bus.cns("reflex", "slot", "area", "kitchen", "living room")
    bus.cns(
        "reflex", "teach", "temperature", "what is the temperature in the {area}", "--action", "temperature"
    )
    bus.cns("agent", "add", "mic")
    said = bus.cns("sense", "what is the temperature in the kitchen?", "--as", "mic").stdout
    assert said == "It is 21.5 degrees in the kitchen.\n"
    motion = human.last("mqtt.zigbee2mqtt.hall_motion")
    assert MQTT_PUBLISH_SCHEMA in json.dumps(bus.json("trace", motion.id))
    assert [one["action"] for one in bus.lines("later", "list")] == ["porch", "porch"]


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
