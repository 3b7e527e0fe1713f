"""Actions that need no program: each sends its packet once, wherever it is stopped."""

from tests.crash.bus_scenarios import Scenario, same
from tests.crash.time_scenarios import settle_after

SETTINGS = """
    [actions.lamp]
    publish = "lamp"
    message = "{state}"
    [schedules.dusk]
    every = "1h"
    action = "lamp"
    data = { state = "on" }
"""


class Deed(Scenario):
    """The action's first run, which also adds its agent."""

    settings = SETTINGS

    def prepare(self, world):
        world.agent("bob").subscribe("lamp")
        world.settle("nmi")
        world.stop("nmi")
        settle_after(world, 3700)

    def act(self, world):
        world.step("nmi", "nmi", "nmi")

    def check(self, world):
        world.settle("nmi")
        same((world.messages("bob"), world.messages("human"), world.letters()), (["on"], [], []))


SCENARIOS = {"deed": Deed}
