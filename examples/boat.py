"""A simulated boat: its sounder publishes, its horn is a trigger, and its watch is a schedule.

cat examples/boat.toml >> ~/.cns/cns.toml
cns up --detach
python examples/boat.py
"""

import sys
import time

import cns_bridge

# Two shoals. The chop on the first takes the depth back over 2 m, but not over 3.
PASSAGE = [6.0, 3.5, 1.8, 2.2, 1.7, 2.6, 4.0, 5.5, 1.9, 4.5]
SHOALS = 2


def main() -> None:
    with (
        cns_bridge.connect("sounder") as sounder,
        cns_bridge.connect("logger") as logger,
        cns_bridge.connect("pilot") as pilot,
    ):
        logger.subscribe("boat.**")
        list(logger.poll())  # whatever an earlier passage left

        for metres in PASSAGE:  # the sounder knows of no reader, and of no horn
            sounder.publish("boat.depth", data={"metres": metres}, retain=True)
            time.sleep(0.1)

        soundings = [take(logger).data["metres"] for _ in PASSAGE]
        print(f"logger: {len(soundings)} soundings, the least {min(soundings)} m")

        # A publisher hears what its readings set off.
        for blast in sorted((take(sounder).data for _ in range(SHOALS)), key=lambda blast: blast["value"]):
            print(f"horn at {blast['value']} m: {blast['say']}")

        order, depth = take(pilot), pilot.last("boat.depth")
        print(f"pilot, told to {order.text}: {depth.data['metres']} m under the keel")


def take(agent: cns_bridge.Agent) -> cns_bridge.Packet:
    return agent.receive(30) or sys.exit(f"{agent.agent_id} heard nothing; is boat.toml in cns.toml?")


if __name__ == "__main__":
    main()
