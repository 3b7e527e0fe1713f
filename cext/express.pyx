"""Routes a batch of ordinary packets in one call: read, verify, re-sign, stage, journal, publish, remove.

An ordinary packet is a plain file (see plain.pyx) under a name of ours, with no envelope and a new id, from an
owner of its outbox to one local agent whose inbox is in reach and has room. transport/routing/sorter.py
states the rules for those and for all the rest; tests/transport/test_express.py holds the two to the same
files and the same journal. Nothing changes before the copies are staged, so any packet can be handed back.
"""

from libc.math cimport fabs

cimport cython

from hashlib import blake2b

from cns_bridge._native.canonical import join
from cns_bridge._native.plain import scan
from cns_bridge._native.reaper import remove
from cns_bridge._native.stamps import Stem
from cns_bridge.errors import HomeError, PacketError

cdef dict URGENCY = {"critical": 0, "high": 1, "normal": 2, "low": 3}
cdef frozenset INTENTS = frozenset(("sense", "command", "query", "response", "alert", "escalation"))
cdef bytes LOOSE = b'"cns/loose/v1"'
cdef object SINCE_1_0 = 1 << 56


@cython.final
@cython.internal
@cython.auto_pickle(False)
cdef class Drop:
    """One recipient's part of the batch."""

    cdef object inbox, key, folder
    cdef Py_ssize_t room
    cdef list files, names, kinds


@cython.final
@cython.internal
@cython.auto_pickle(False)
cdef class Parcel:
    cdef object outbox, folder, entry, status, text, mark
    cdef Drop drop


@cython.final
@cython.auto_pickle(False)
cdef class Express:
    """`desk` is a transport.routing.express.Desk, which holds the transport's state."""

    cdef object desk, routed, clock, limits
    cdef object outbox, folder, origin, key  # of the batch's latest packet

    def __cinit__(self, desk):
        self.desk, self.routed, self.clock, self.limits = desk, desk.routed, desk.clock, desk.limits

    def route(self, taken):
        """Routes (outbox, entry) pairs up to the first that is not ordinary.

        Returns how many it routed, and the pairs that it took and left for the Sorter, in order.
        """
        cdef list parcels = [], left = []
        cdef dict drops = {}
        cdef set ids = set()
        self.outbox = self.origin = None
        cdef Parcel parcel
        for outbox, entry in taken:
            try:
                parcel = self.admit(outbox, entry, drops, ids) if entry.ours else None
            except (OSError, PacketError, HomeError):
                parcel = None
            if parcel is None:
                left.append((outbox, entry))
                break
            parcels.append(parcel)
        self.outbox = self.folder = self.origin = self.key = None
        if parcels and not self.deliver(parcels, [drop for drop in drops.values() if (<Drop> drop).kinds]):
            return 0, [(parcel.outbox, parcel.entry) for parcel in parcels] + left
        return len(parcels), left

    cdef Parcel admit(self, outbox, entry, dict drops, set ids):
        cdef Parcel parcel = Parcel.__new__(Parcel)
        cdef Drop drop
        cdef bytes payload
        if outbox is not self.outbox:
            self.folder, self.outbox = outbox.folder(), outbox
        data, parcel.status = self.folder.read(entry.name, self.limits)
        text = scan(data)
        if text is None or text.has_envelope or text.depth > self.limits.max_nesting:
            return None
        origin, packet_id, correlation, payload = text.origin, text.packet_id, text.correlation, text.payload
        if text.intent not in INTENTS or text.priority not in URGENCY or origin not in outbox.owners:
            return None
        if len(packet_id) > 1000 or len(correlation or "") > 1000 or payload.startswith(LOOSE, text.schema_start):
            return None
        drop = drops.get(text.destination)
        if drop is None:
            drop = drops[text.destination] = Drop.__new__(Drop)
            drop.inbox, drop.key, drop.room = self.desk.recipient(text.destination)
            drop.files, drop.names, drop.kinds = [], [], []
        if origin != self.origin:
            self.key, self.origin = self.desk.key_of(origin), origin
        if len(drop.kinds) >= drop.room or not self.key.verify(payload, text.signature):
            return None
        if packet_id in ids or correlation in ids or self.routed.get(origin, packet_id):
            return None
        if correlation is None:  # as in digests.py
            depth = 0
            content = f"{text.destination} {text.intent} {text.priority}\0".encode() + payload[: text.body_end]
        else:
            depth = self.routed.depth_after(correlation)
            content = f"{text.destination} {text.intent} \0{correlation}".encode()
        if depth > self.limits.max_reply_depth:
            return None
        parcel.mark = SINCE_1_0 | int.from_bytes(blake2b(content, digest_size=7).digest(), "big"), depth
        parcel.outbox, parcel.entry, parcel.text, parcel.drop = outbox, entry, text, drop
        parcel.folder = self.folder
        drop.kinds.append((origin, text.priority, correlation is not None))
        ids.add(packet_id)
        return parcel

    cdef list address(self, list parcels):
        """Makes the copies, and returns their records. A name says how long its packet waited, as in later/."""
        cdef Parcel parcel
        cdef list records = []
        cdef long long waited, stamp = self.clock.stamp(len(parcels))
        cdef double began, changed, offset = self.clock.setting.offset, ahead = self.clock.setting.ahead
        before, after = self.desk.staged_name()
        for parcel in parcels:
            text, waited = parcel.text, 0xFFFFFFFF
            if parcel.entry.seen is not None:
                began, changed = <double> parcel.entry.seen + offset, parcel.status.st_ctime
                if parcel.outbox.evented and fabs(changed + ahead - began) > 0.05:
                    began = self.clock.date(began, changed)
                waited = min(<long long> (stamp / 1e6 - began * 1e3), waited)
            stem = Stem.new(text.priority, stamp, text.origin, text.correlation, waited if waited >= 50 else 0)
            stamp += 1
            staged, signature = f"{before}{stem}{after}", parcel.drop.key.sign(text.payload)
            parcel.drop.files.append((staged, join(text.payload, signature, text.destination, "HMAC-SHA256")))
            parcel.drop.names.append((staged, stem.file))
            records.append({
                "event": "routed", "origin": text.origin, "id": text.packet_id, "mark": parcel.mark,
                "copies": [(text.destination, stem)], "packet": text.payload,
            })
        return records

    cdef bint deliver(self, list parcels, list drops) except -1:
        """False, with nothing left behind, if an inbox cannot take its copies."""
        cdef Parcel parcel
        cdef Drop drop
        cdef list records = self.address(parcels)
        try:
            for drop in drops:
                drop.folder = drop.inbox.open_recovered()
                if self.desk.flushes:
                    drop.folder.create_many(drop.files, len(drop.files), True)
                    drop.folder.flush()
                else:
                    for staged, data in drop.files:
                        drop.folder.create(staged, data)
        except OSError:
            for drop in drops:
                for staged, _ in drop.files if drop.folder is not None else ():
                    drop.folder.discard(staged)
            return False
        self.desk.commit(records, [])
        for drop in drops:
            try:
                for staged, name in drop.names:
                    drop.folder.rename(staged, name)
            except OSError as error:
                drop.inbox.lose(error)  # the rest stays staged, in order, until the inbox is in reach again
            drop.folder.close()
            self.desk.delivered(drop.inbox, drop.kinds)
        self.routed.add_records(records)
        for parcel in parcels:
            try:
                if parcel.outbox.evented:  # as in Desk.remove
                    remove(parcel.folder, parcel.entry.name)
                else:
                    parcel.folder.remove(parcel.entry.name)
            except OSError as error:
                self.desk.clear_later(parcel.outbox, parcel.entry, error)
            else:
                parcel.outbox.backlog.forget(parcel.entry.name)
        return True
