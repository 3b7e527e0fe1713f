"""Three questions to hermes: a rule answers one, a model the next, and a person the last.

python examples/ask_hermes.py

It needs settings of its own, so it runs the transport and the escalator in a temporary home.
"""

import os
import subprocess
import sys
import tempfile
import threading
from itertools import islice
from pathlib import Path

import cns_bridge

SETTINGS = """
[[rules]]
match = "(?i)^ping$"
reply = "pong"

[tiers.small]
agent = "almanac"
max_tokens_per_hr = 10000
"""


def be_the_model() -> None:
    """Any agent can be a tier. It says how sure it is, and what the answer cost."""
    with cns_bridge.connect("almanac") as almanac:
        for delivery in islice(almanac.deliveries(), 2):
            answer, confidence = ("at 14:20", 0.9) if "tide" in delivery.packet.text else ("maybe", 0.3)
            almanac.reply(delivery.packet, answer, data={"confidence": confidence, "tokens_used": 12})
            delivery.ack()


def be_the_person() -> None:
    """What you would do with `cns inbox` and `cns reply`."""
    with cns_bridge.connect("human") as human:
        for delivery in islice(human.deliveries(), 1):
            print(f"  (a person is asked; the best answer so far is {delivery.packet.data['best_answer']!r})")
            human.reply(delivery.packet, "no, wait for the fog to lift")
            delivery.ack()


def ask() -> None:
    cns_bridge.connect("almanac").close()  # once it exists, mail waits for it
    for role in (be_the_model, be_the_person):
        threading.Thread(target=role, daemon=True).start()
    with cns_bridge.connect("scout") as scout:
        for question in ("ping", "when is high tide?", "shall we sail?"):
            answer = scout.ask("hermes", question, timeout=60).body
            print(
                f"{question} {answer.message} [{answer.data['resolved_by']}, {answer.data['tokens_used']} tokens]"
            )


def main() -> None:
    cns = [sys.executable, "-m", "cns_bridge"]
    with tempfile.TemporaryDirectory() as folder:
        home = os.environ["CNS_HOME"] = f"{folder}/home"
        cns_bridge.connect("human").close()  # makes the home
        with Path(home, "cns.toml").open("a", encoding="utf-8") as settings:
            settings.write(SETTINGS)
        services = [
            subprocess.Popen([*cns, "run", name], stderr=subprocess.DEVNULL)
            for name in ("transport", "escalator")
        ]
        try:
            ask()
        finally:
            for service in services:
                service.terminate()
                service.wait()


if __name__ == "__main__":
    main()
