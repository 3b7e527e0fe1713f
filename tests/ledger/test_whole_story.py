from cns_bridge.contracts.pulse import IntentType, ReasoningPulse

SETTINGS = """
[escalator]
model_actions = ["bail"]
action_seconds = 300

[tiers.small]
agent = "small"

[tiers.big]
agent = "big"

[actions.bail]
run = ["echo", '{"pumped": 40}']
allow = ["sensor"]

[nmi]
allow = ["sensor"]

[nmi.bindings]
observe = "bail"
"""
UNSURE = {"confidence": 0.1, "tokens_used": 3}


def next_with(agent, schema):
    while (packet := agent.receive(60)).body.schema != schema:
        pass
    return packet


def assert_told(story, *stops):
    """The trace has the stimulus, each tier in `stops` asked and answering, the action and its telemetry."""
    *tiers, actor = stops
    expected = [("sensor", "pincher"), ("pincher", "escalator")]
    for tier in tiers:
        expected += [("escalator", tier), (tier, "escalator")]
    expected += [(actor, "nmi"), ("nmi", "sensor")]
    # Less pincher's answer when it is asked which slots the actions take.
    routes = [(node["agent"], node["to"]) for node in story["nodes"] if node["schema"] != "cns/match/v1"]
    assert [route for route in routes if route in expected] == expected


def test_one_trace_goes_from_the_stimulus_through_every_tier_to_the_telemetry(bus):
    bus.configure(SETTINGS)
    sensor, small, big, human = map(bus.connect, ("sensor", "small", "big", "human"))
    bus.start("transport", "ledger", "escalator", "nmi", "pincher")

    sensor.send("sense", message="water in the bilge", destination_id="pincher")
    for model in (small, big):
        model.reply(model.receive(60), "no idea", data=UNSURE)
    human.reply(human.receive(60), "start the pump")
    answer = next_with(sensor, "cns/answer/v1")
    pulse = {**ReasoningPulse(IntentType.OBSERVE).to_dict(), "caused_by": [answer.header.packet_id]}
    telemetry = sensor.ask("nmi", intent="command", data=pulse, schema="cns/pulse/v1")
    assert_told(bus.json("trace", telemetry.header.packet_id), "small", "big", "human", "sensor")

    stimulus = sensor.send("sense", message="the hold is flooding", destination_id="pincher")
    small.reply(small.receive(60), "no idea", data=UNSURE)
    big.reply(big.receive(60), "bail", data={"confidence": 0.9, "tokens_used": 3, "action": "bail"})
    next_with(sensor, "cns/telemetry/v1")
    story = sensor.trace(stimulus)
    assert_told(story, "small", "big", "escalator")
    assert {edge["type"] for edge in story["edges"]} == {"answered", "caused", "escalated_to", "fired"}
