"""A sensor's stimuli become a reflex, a reply, or a question for hermes.

cns up --detach
python examples/reflex_arc.py
"""

import cns_bridge


def main() -> None:
    with cns_bridge.connect("human") as human:
        # With action="stop", this would run [actions.stop] of cns.toml instead of the bare reflex chain.
        human.teach("brace", "rocks dead ahead", "collision warning")
        human.teach("depth", "how deep is the harbour", reply="12 m")

    with cns_bridge.connect("lookout") as lookout:
        for stimulus in ("rocks dead ahead", "how deep is the harbour", "no rocks dead ahead"):
            reply = lookout.sense(stimulus).body
            if status := reply.data.get("fulfillment_status"):
                print(f"{stimulus}: {reply.data['reflex']} fired, {status}")
            elif reply.data["match"] == "novel":
                print(f"{stimulus}: novel")
            else:
                print(f"{stimulus}: {reply.message}")


if __name__ == "__main__":
    main()
