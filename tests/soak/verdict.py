"""What a soak leaves behind, and the promises that it must show were kept."""

from collections import Counter
from dataclasses import dataclass, field
from statistics import median

from cns_bridge.protocol.names import SERVICES

# What a process may gain between the second quarter of the run and the last. Caches fill in the first.
SPARE_MEGABYTES, SPARE_DESCRIPTORS = 20, 12


@dataclass
class Evidence:
    sent: dict  # id: recipient
    handled: Counter  # (id, recipient)
    answered: set
    routed: Counter = field(default_factory=Counter)
    actions: Counter = field(default_factory=Counter)
    kills: Counter = field(default_factory=Counter)
    usage: dict = field(default_factory=dict)  # process: [(megabytes, descriptors)]
    left: list = field(default_factory=list)
    temporary: Counter = field(default_factory=Counter)  # files, by the mailbox's owner
    dead: list = field(default_factory=list)
    journal_fault: object = None

    def lost(self):
        """Mail must reach its recipient, and whatever went to a service must be answered."""
        return [
            packet
            for packet, to in self.sent.items()
            if not (packet in self.answered if to in SERVICES else self.handled[packet, to])
        ]

    def growth(self):
        """For each process, the median megabytes and descriptors early and late."""
        return {
            name: [
                [median(column) for column in zip(*part, strict=True)]
                for part in (samples[quarter : 2 * quarter], samples[-quarter:])
            ]
            for name, samples in self.usage.items()
            if (quarter := len(samples) // 4) >= 3
        }

    def faults(self):
        again = Counter()
        for (_, reader), times in self.handled.items():
            again[reader] += times - 1
        growth = self.growth().items()
        found = {
            "lost": self.lost(),
            "missing from the journal": [packet for packet in self.sent if not self.routed[packet]],
            "routed twice": [packet for packet, times in self.routed.items() if times > 1],
            "action run twice": [pulse for pulse, times in self.actions.items() if times > 1],
            # A kill may repeat the one packet in hand, or leave the one file being written.
            "more repeats than kills": list(again - self.kills),
            "more temporary files than kills": list(self.temporary - self.kills),
            "left in a mailbox": self.left,
            "dead letters": self.dead,
            "journal": [str(self.journal_fault)] if self.journal_fault else [],
            "memory grew": [name for name, (early, late) in growth if late[0] > early[0] + SPARE_MEGABYTES],
            "descriptors grew": [
                name for name, (early, late) in growth if late[1] > early[1] + SPARE_DESCRIPTORS
            ],
        }
        return [f"{fault}: {len(cases)}, such as {cases[:5]}" for fault, cases in found.items() if cases]
