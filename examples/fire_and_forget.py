"""Fire and forget: the sender does not wait, and nobody has to be reading yet.

cns up --detach
python examples/fire_and_forget.py
cns recv --as logbook --all --wait 5     # the alert was sent last, and comes out first
"""

import cns_bridge


def main() -> None:
    cns_bridge.connect("logbook").close()  # mail for a name that does not exist would bounce

    with cns_bridge.connect("thermometer") as thermometer:
        readings = [{"message": f"engine at {c} C", "data": {"celsius": c}} for c in (71, 84, 103)]
        thermometer.send_many(readings, intent="sense", destination_id="logbook")
        thermometer.tell("logbook", "engine overheating", intent="alert", priority="critical")
    print("Sent 4 packets. Read them with: cns recv --as logbook --all --wait 5")


if __name__ == "__main__":
    main()
