"""Request and response between two processes, and what the asker sees when the handler fails.

cns up --detach
python examples/request_response.py
"""

import multiprocessing
from contextlib import suppress

import cns_bridge

DEPTHS = {"harbour": 12, "channel": 31}


def answer_soundings() -> None:
    with cns_bridge.connect("sounder") as sounder:
        while True:
            # An error that leaves `claim` makes the packet a dead letter, and its sender is told.
            with suppress(KeyError), sounder.claim(timeout=None) as packet:
                if packet:
                    metres = DEPTHS[packet.body.message]
                    sounder.reply(packet, f"{metres} m", data={"metres": metres})


def main() -> None:
    cns_bridge.connect("sounder").close()  # once it exists, mail waits for it
    multiprocessing.Process(target=answer_soundings, daemon=True).start()

    with cns_bridge.connect("helm") as helm:
        for place in ("harbour", "atlantis", "channel"):
            try:
                print(f"{place}: {helm.ask('sounder', place, timeout=30).body.message}")
            except cns_bridge.BounceError as error:
                print(f"{place}: {error}")
            except TimeoutError as error:
                raise SystemExit(str(error)) from None


if __name__ == "__main__":
    main()
