"""The bridge, against Mosquitto and its own clients."""

import json

from cns_bridge.integrations.mqtt import state
from cns_bridge.runtime import control
from tests.integrations.mqtt.mosquitto import Mosquitto
from tests.support import CNS, PATIENCE, until


def test_both_directions_through_replays_outages_and_a_wrong_password(bus):
    broker = Mosquitto(bus, secure=True)
    bus.configure(f"""
        [mqtt]
        url = "mqtts://127.0.0.1:{broker.port}"
        username = "fleet"
        password_env = "MQTT_PASSWORD"
        ca_file = "{broker.cert}"
        subscribe = ["#"]
        publish = ["**"]
        names = {{ "pump.set" = "Bilge Pump/set" }}
        [triggers.wet]
        topic = "mqtt.bilge"
        field = "cm"
        above = 10
        action = "pump"
        [actions.pump]
        run = {json.dumps([CNS, "publish", "pump.set", "ON", "--retain"])}
        allow = ["mqtt"]
        [pincher]
        max_age = 600
    """)
    control.prepare(bus.home)
    bus.start("transport", "pincher", "nmi").start("mqtt", env={"MQTT_PASSWORD": "guess"})
    until(lambda: "Not authorized" in state.trouble(bus.home))
    assert "Not authorized" in bus.json("status")["mqtt"]["error"]
    bus.stop("mqtt")

    def start():
        bus.start("mqtt", env={"MQTT_PASSWORD": "hunter2"})
        until(lambda: not state.trouble(bus.home))

    def heard():
        return watch.receive(PATIENCE)

    def readings(use):
        return bus.metric("pincher", f'cns_trigger_readings_total{{outcome="{use}"}}')

    watch = bus.connect("watch")
    watch.subscribe("**")
    broker.publish("bilge", b'{"cm": 20}', "-r")
    start()
    replay = heard()
    assert (replay.topic, replay.sender, replay.data, replay.retained) == (
        "mqtt.bilge",
        "mqtt",
        {"cm": 20},
        True,
    )
    until(lambda: readings("retained") == 1)

    broker.publish("bilge", b'{"cm": 21}', "-r")
    assert not heard().retained and watch.last("mqtt.bilge").data == {"cm": 21}
    assert heard().topic == "pump.set" and broker.retained("Bilge Pump/set") == b"ON"
    broker.publish("camera", b"\xff\xd8")
    assert heard().attachments[0].content == b"\xff\xd8"  # and so no echo came before it
    assert bus.metric("mqtt", 'cns_mqtt_messages_total{outcome="sent"}') == 1

    bus.stop("mqtt")
    broker.publish("bilge", b'{"cm": 1}')
    start()
    assert [heard().data["cm"], heard().data["cm"]] == [1, 21]  # and no replay of the bridge's own value
    until(lambda: (readings("retained"), readings("used")) == (2, 2))
    assert watch.ask("pincher", schema="cns/state/v1", timeout=PATIENCE).data["triggers"] == {"wet": "armed"}

    broker.process.kill()
    until(lambda: state.trouble(bus.home))
    watch.publish("boat.depth", data={"metres": 4}, retain=True)
    broker.start()
    assert json.loads(broker.retained("boat/depth")) == {"metres": 4}
