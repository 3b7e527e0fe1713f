"""Life for `cns demo --web`: a boat whose sensors publish, whose crew ask, and whose reflexes fire."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from itertools import count
from math import sin

from cns_bridge.bus.home import Home
from cns_bridge.bus.pools import managing as pools
from cns_bridge.cli.running.demo import work
from cns_bridge.client.connection import BusAgent, connect
from cns_bridge.protocol.envelope import Attachment
from cns_bridge.protocol.names import HERMES, HUMAN

SETTINGS = """
[actions.steer]
run = ["echo", "Coming about."]
description = "Turns the boat to a heading"
allow = ["helm"]

[actions.flare]
run = ["echo", "The flare is up."]
description = "Fires a white flare"
allow = ["lookout"]
confirm = "human"
confirm_seconds = "10m"

[actions.ease]
run = ["echo", "The throttle is eased."]
allow = ["engine"]

[triggers.racing]
topic = "boat.engine"
field = "rpm"
above = 1850
clear = 1800
hold = "3s"
action = "ease"
"""

_BEAT, _BEATS_A_ROUND = 0.5, 1200  # a round lasts as long as a confirmation
_QUESTIONS = (
    "The fog is closing in. Who can tell us whether the inner harbour is open?",
    "Who signs for the diesel that was delivered this morning?",
    "Who has the chart of the northern channel?",
)
_ORDERS = ("steer 270 degrees", "anyone aboard?", "steer 245 degrees", "please steer 250 degrees")


@contextmanager
def under_way(home: Home) -> Iterator[None]:
    """On a furnished home whose services are up."""
    with connect(HUMAN, home) as human:
        human.teach("steer", "steer {heading:number:0..360} degrees", action="steer")
        human.teach("halt", "stop the engine", "all stop", action="cut_engine")
        human.teach("flare", "fire a flare", action="flare")
        human.teach("hail", "anyone aboard?", reply="aye, all hands")
    for hand in ("deck-1", "deck-2"):
        pools.join(home, "deck", hand)
    stopping = threading.Event()
    thread = threading.Thread(target=_sail, args=[home, stopping])
    with work.at_work(home):
        thread.start()
        try:
            yield
        finally:
            stopping.set()
            thread.join()


def _sail(home: Home, stopping: threading.Event) -> None:
    with ExitStack() as stack:
        crew = cache(lambda name: stack.enter_context(connect(name, home)))
        aboard: list[BusAgent] = [crew(name) for name in ("sounder", "engine", "helm", "lookout", "chart")]
        sounder, engine, helm, lookout, chart = aboard
        chart.subscribe("boat.*", latest=True)
        helm.subscribe("boat.wind", latest=True)
        helm.start("broken", "centre the rudder")
        lookout.tell("deck", "coil the lines", intent="command")
        log = Attachment("log.csv", b"time,event\n06:00,cast off\n", "text/csv")
        lookout.tell("chart", "the morning's log", intent="command", attachments=[log])
        for beat in count():
            if beat % _BEATS_A_ROUND == 0:
                question = _QUESTIONS[beat // _BEATS_A_ROUND % len(_QUESTIONS)]
                work.give_orders(helm)
                helm.tell(HERMES, question, data={"visibility_metres": 200, "miles_to_go": 3.5})
                lookout.tell("pincher", "fire a flare", intent="sense")
                lookout.tell("pincher", "is anyone aboard here?", intent="sense")
            depth = 9 + 3 * sin(beat / 17) + 0.4 * sin(beat * 1.3)
            sounder.publish("boat.depth", data={"metres": round(depth, 1)}, retain=True)
            if beat % 2 == 0:
                running = {"rpm": round(1800 + 90 * sin(beat / 9)), "celsius": round(82 + sin(beat / 31), 1)}
                engine.publish("boat.engine", data=running, retain=True)
            if beat % 3 == 0:
                lookout.publish("boat.wind", f"{14 + 4 * sin(beat / 13) + sin(beat):.1f} knots", retain=True)
            if beat % 5 == 0:
                helm.tell("pincher", _ORDERS[beat // 5 % len(_ORDERS)], intent="sense")
            if sin(beat / 11) > 0.7:
                lookout.tell("upper", f"buoy {beat % 40} is abeam")
            if beat % 23 == 7:
                chart.tell(HERMES, "when is high tide?")
            for agent in aboard:
                list(agent.poll())
            if stopping.wait(_BEAT):
                return
