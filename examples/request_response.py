"""Request and response between two processes, and what the asker sees when the handler fails.

cns up --detach
python examples/request_response.py
"""

import logging
import multiprocessing

import cns_bridge

DEPTHS = {"harbour": 12, "channel": 31}


def sound(packet: cns_bridge.Packet) -> str:
    """An error makes the packet a dead letter, and its sender is told."""
    return f"{DEPTHS[packet.text]} m"


def answer_soundings() -> None:
    logging.disable(logging.WARNING)  # the worker would also log that error
    with cns_bridge.connect("sounder") as sounder:
        sounder.serve(sound)


def main() -> None:
    cns_bridge.connect("sounder").close()  # once it exists, mail waits for it
    multiprocessing.Process(target=answer_soundings, daemon=True).start()

    with cns_bridge.connect("helm") as helm:
        for place in ("harbour", "atlantis", "channel"):
            try:
                print(f"{place}: {helm.ask('sounder', place, timeout=30).text}")
            except cns_bridge.BounceError as error:
                print(f"{place}: {error}")
            except cns_bridge.AskTimeout as error:
                raise SystemExit(str(error)) from None


if __name__ == "__main__":
    main()
