"""What a long thread adds to building a model's prompt: reading its turns, and fitting them to the budget."""

from functools import partial

from cns_bridge.integrations.model.agent import ModelAgent
from cns_bridge.integrations.model.request import Request
from cns_bridge.runtime.settings.models import ModelSettings
from tests.bench.harness import DATA, MESSAGE, in_turns, scratch_bus

ROUNDS, EACH = 20, 100
TURNS = {"bare turns of a word": ("aye", {}), "turns with data": (MESSAGE, DATA)}


def run(report, options):
    with scratch_bus() as bus:
        model = ModelAgent(bus.connect("model"), ModelSettings("http://127.0.0.1/v1", "never asked"))
        asker = bus.connect("asker")

        def build(packet):
            return model.prompt_for(Request.read(packet, None), packet.id)

        def thread_of(count, text, data):
            ask = partial(asker.compose, message=text, data=data, thread=f"{count} of {text}")
            for _ in range(count):
                packet = ask()
                model.keep(Request.read(packet, None), packet.id, text)
            return partial(build, ask())

        for label, turn in TURNS.items():
            builds = [thread_of(count, *turn) for count in (10, 1000)]
            short, long = in_turns(builds, ROUNDS, EACH)
            report.figure(f"{label}: shown of 1,000", len(builds[1]().messages) // 2 - 1)
            report.figure(f"{label}: a prompt after 10, p50", short * 1e6, "µs")
            report.target(f"{label}: after 1,000 / after 10", long / short, at_most=1.5)
        model.stop()
