"""Reads the temperature of the bus, or of a folder of messages, and says when it swings.

cns up --detach
python examples/bus_temperature.py [--once] [FOLDER]
"""

import argparse
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from cns_bridge import CnsError, PacketError
from cns_bridge.bus.home import Home
from cns_bridge.bus.journal import Follower, packet_of
from cns_bridge.bus_space import BusSpace, Dial, DialBank, Room
from cns_bridge.protocol.loose import read_file


def questions(room: Room) -> float:
    """A dial of our own: the share of recent messages that ask something."""
    recent = room.newest(50)
    return sum("?" in message.text for message in recent) / max(1, len(recent))


def from_the_bus() -> Callable[[], Iterator[object]]:
    follower = Follower(Home().require())
    follower.seek_recent(1)
    return lambda: (
        packet_of(record)
        for batch in follower.read()
        for record in batch.records
        if record["event"] == "routed"
    )


def from_a_folder(folder: Path) -> Callable[[], Iterator[object]]:
    seen: set[Path] = set()

    def news() -> Iterator[object]:
        for path in sorted(set(filter(Path.is_file, folder.iterdir())) - seen):
            with suppress(PacketError):  # it may be half-written, so it is tried again
                yield read_file(path.read_bytes(), path.name)
                seen.add(path)

    return news


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, help="read these files instead of the bus")
    parser.add_argument("--once", action="store_true", help="print one reading and stop")
    options = parser.parse_args()

    news = from_a_folder(options.folder) if options.folder else from_the_bus()
    space = BusSpace("the fleet", bank=DialBank().add(Dial("questions", questions)))
    while True:
        for item in news():
            space.ingest(item)
        if space.tint() != space.status:
            print(space.send_back())
            print(
                "  " + ", ".join(f"{name} {value:.2f}" for name, value in space.read().readings.items()),
                flush=True,
            )
        if ring := space.deadband_check():
            print("ALARM" if ring.is_alarm else "Ring:", ring.message, flush=True)
        if options.once:
            return
        time.sleep(1)


if __name__ == "__main__":
    try:
        main()
    except (CnsError, OSError) as error:
        raise SystemExit(str(error)) from None
    except KeyboardInterrupt:
        pass
