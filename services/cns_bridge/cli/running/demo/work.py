"""Work for `cns demo --web`: a crew that does jobs in steps, and a coding agent that waits for a yes."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from cns_bridge.bus.home import Home
from cns_bridge.bus.presence import blocks, instances, processes
from cns_bridge.client.connection import BusAgent, connect
from cns_bridge.client.jobs.running import current_job
from cns_bridge.protocol.names import HUMAN
from cns_bridge.protocol.packet import Packet

_LEGS, _SOUNDINGS_A_LEG = 12, 20  # a sounding takes a second


@contextmanager
def at_work(home: Home) -> Iterator[None]:
    _block_a_coder(home)
    stopping = threading.Event()
    hands: dict[str, Callable[..., str]] = {
        "navigator": _plan,
        "surveyor": partial(_survey, stopping),
        "forecaster": lambda agent, packet: "south-west 4, backing south",
    }
    crew = {name: connect(name, home) for name in hands}
    threads = [
        threading.Thread(target=agent.serve, args=[partial(hands[name], agent)])
        for name, agent in crew.items()
    ]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stopping.set()
        for agent in crew.values():
            agent.close()
        for thread in threads:
            thread.join()


def give_orders(skipper: BusAgent) -> None:
    """Unless the last ones are still open."""
    busy = {job["to"] for job in skipper.jobs()}
    if "surveyor" not in busy:
        skipper.start("surveyor", "Sound the northern channel")
        skipper.start("surveyor", "Sound the inner harbour")
    if "navigator" not in busy:
        skipper.start("navigator", "Plan tomorrow's passage to the outer islands")
    skipper.start("forecaster", "What will the wind do tonight?")


def _plan(navigator: BusAgent, packet: Packet) -> str:
    job = current_job()
    high_water = job.step("tides", lambda: "14:20")
    wind = navigator.ask("forecaster", "What will the wind do tomorrow?", step="weather").text
    job.progress(f"High water is at {high_water}, and the wind {wind}.")
    answer = navigator.ask(HUMAN, "Shall we leave at 13:00, by the northern channel?", step="approval")
    return f"The passage is planned. You said: {answer.text}"


def _survey(stopping: threading.Event, surveyor: BusAgent, packet: Packet) -> str:
    job = current_job()

    def sound(leg: int) -> None:
        for sounding in range(1, _SOUNDINGS_A_LEG + 1):
            job.progress(f"Leg {leg} of {_LEGS}: sounding {sounding} of {_SOUNDINGS_A_LEG}")
            if job.cancelled or stopping.wait(1):
                return

    for leg in range(1, _LEGS + 1):
        if not stopping.is_set():
            job.step(f"leg {leg}", sound, leg)
    return "There is 6 m or more throughout."


def _block_a_coder(home: Home) -> None:
    """Leaves the records that a client's hooks would, with this process in the client's place."""
    connect("coder", home).close()
    coder, block = instances.Instance("coder"), blocks.Block()
    coder.process = processes.mark_of(os.getpid())
    coder.client, coder.folder = "claude", "~/autopilot"
    block.what = "Bash: make flash-firmware"
    (home.state_of("instances") / "coder.json").write_bytes(coder.to_bytes())
    blocks.write(home.path, "coder", block)
