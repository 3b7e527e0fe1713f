"""What the store keeps of stimuli, each kind within a bound: fires, refused offers, reviews and escalations."""

import json
from collections.abc import Sequence

from cns_bridge.pincher.records import (
    Fire,
    ReflexError,
    Review,
    phrase_key,
)
from cns_bridge.pincher.rows import (
    FIRES,
    REVIEW_COLUMNS,
    REVIEWS,
)
from cns_bridge.pincher.tables import StoreFile

_MOST_ESCALATIONS = 100_000
_MOST_FIRES = 10_000
MOST_REFUSALS = 10_000


def _dumped(record: Review | Fire) -> tuple[object, ...]:
    *row, slots = vars(record).values()
    return *row, json.dumps(slots) if slots else None


class Experience(StoreFile):
    def note_fire(self, fire: Fire) -> None:
        self._append("fires", _dumped(fire), _MOST_FIRES)

    def fires(self, count: int = _MOST_FIRES) -> list[Fire]:
        """The latest, oldest first."""
        return self._sound(FIRES, "ORDER BY rowid DESC LIMIT ?", count)[::-1]

    def fire(self, stimulus_id: str) -> Fire | None:
        return next(iter(self._sound(FIRES, "WHERE id = ? ORDER BY rowid DESC", stimulus_id)), None)

    def note_refusal(self, reflex: str, key: str, times: int) -> None:
        """The `times` that a wording was refused as that reflex. The latest to be refused are kept."""
        self._append("refusals", (reflex, key, times), MOST_REFUSALS)

    def refusals(self) -> dict[tuple[str, str], int]:
        """By reflex and phrase key, oldest first."""
        rows = self._query("SELECT reflex, key, times FROM refusals ORDER BY rowid")
        return {(reflex, key): times for reflex, key, times in rows if isinstance(times, int)}

    def reviews(self) -> list[Review]:
        return self._sound(REVIEWS, "WHERE state = 'open' ORDER BY rowid")

    def review(self, review_id: str) -> Review:
        found: list[Review] = self._sound(REVIEWS, "WHERE state = 'open' AND id = ?", review_id)
        if not found:
            raise ReflexError(f"nothing with the id {review_id!r:.60} awaits review; see 'cns reflex review'")
        return found[0]

    def count_reviews(self) -> int:
        return int(self._query("SELECT count(*) FROM reviews WHERE state = 'open'")[0][0])

    def flag(self, review: Review, most: int) -> None:
        """Adds it, or counts it again. Of each kind, the `most` that were seen last are kept."""
        with self._writing(flush=review.kind == "proposal") as db:
            db.execute(
                f"INSERT INTO reviews ({REVIEW_COLUMNS}, key, state) VALUES ({'?, ' * 12}'open')"
                " ON CONFLICT (id) DO UPDATE SET count = count + 1, last_seen = excluded.last_seen",
                (*_dumped(review), phrase_key(review.text)),
            )
            self._trim("open", review.kind, most)

    def decline(self, review: Review, most: int) -> None:
        """Keeps a rejected proposal out of sight, so that it does not come back when it is made again."""
        with self._writing() as db:
            db.execute("UPDATE reviews SET state = 'declined' WHERE id = ?", (review.id,))
            self._trim("declined", review.kind, most)

    def note_escalation(self, packet_id: str, sender: str, stimulus_id: str) -> None:
        # As bytes, since a packet id may hold a lone surrogate.
        row = packet_id, sender, stimulus_id.encode(errors="surrogatepass")
        self._append("escalations", row, _MOST_ESCALATIONS)

    def escalation(self, packet_id: str) -> tuple[str, str] | None:
        """The sender and the id of the stimulus that was passed on in that packet."""
        query = "SELECT sender, stimulus FROM escalations WHERE id = ?"
        for sender, stimulus in self._query(query, packet_id) if packet_id.isascii() else ():
            try:
                return sender, stimulus.decode(errors="surrogatepass")
            except (AttributeError, UnicodeDecodeError):
                raise ReflexError(f"{self.path} has a damaged record of who asked this") from None
        return None

    def _append(self, table: str, row: Sequence[object], most: int) -> None:
        """The row replaces any with its key, and the `most` newest are kept."""
        with self._writing(flush=False) as db:
            rowid = db.execute(f"REPLACE INTO {table} VALUES ({', '.join('?' * len(row))})", row).lastrowid
            db.execute(f"DELETE FROM {table} WHERE rowid <= ? - ?", (rowid, most))

    def _trim(self, state: str, kind: str, most: int) -> None:
        self._db.execute(
            "DELETE FROM reviews WHERE rowid IN (SELECT rowid FROM reviews WHERE state = ? AND kind = ?"
            " ORDER BY last_seen DESC LIMIT -1 OFFSET ?)",
            (state, kind, most),
        )
