"""An asker, two tiers and a person, each played by the test."""

from tests.support import PATIENCE

RULE = '[[rules]]\nmatch = "(?i)^ping$"\nreply = "pong"\n'


def tiers(small="", big=""):
    return f'[tiers.small]\nagent = "small"\n{small}\n[tiers.big]\nagent = "big"\n{big}\n'


def take(agent):
    packet = agent.receive(PATIENCE)
    assert packet, f"nothing came for {agent.agent_id}"
    return packet


def outcomes(packet):
    return [attempt["outcome"] for attempt in packet.body.data["attempts"]]


class Fleet:
    def __init__(self, bus, settings, *more):
        self.bus = bus
        bus.configure(RULE + settings)
        self.asker, self.small, self.big, self.human = map(bus.connect, ("asker", "small", "big", "human"))
        bus.start("transport", "escalator", *more)

    def ask(self, text, **keywords):
        return self.asker.send(message=text, **keywords).header.packet_id

    def say(self, tier, text="an answer", confidence=0.9, tokens=0, **data):
        """Has the tier answer its next question, and returns that."""
        question = take(tier)
        tier.reply(question, text, data={"confidence": confidence, "tokens_used": tokens, **data})
        return question

    def settle(self, *agents):
        """Returns once the escalator has dealt with what the agents have sent."""
        for agent in agents or [self.asker]:
            state = agent.ask("escalator", schema="cns/state/v1", priority="low", timeout=PATIENCE)
        return state.body.data

    def crash(self):
        self.bus.kill("escalator")
        self.bus.start("escalator")
