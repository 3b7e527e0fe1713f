# cython: nonecheck=True
"""The order in which waiting packets are served. bus/mailbox/filenames.py describes the stems that decide it."""

from cpython.unicode cimport PyUnicode_Compare

cimport cython

from heapq import heappop, heappush, heapreplace

from cns_bridge._native.stamps import Stem

cdef int MOST_IN_A_ROW = 16
BURST = MOST_IN_A_ROW


@cython.final
@cython.auto_pickle(False)
@cython.no_gc
cdef class Entry:
    """A waiting file. `stem` orders it; for a name that we did not make, it is made from the content.

    `seen` is on the monotonic clock, and None if the file arrived while nobody was looking.
    """

    cdef readonly object stem
    cdef readonly str name
    cdef readonly bint ours
    cdef readonly object seen

    def __cinit__(self, stem, str name not None, bint ours, seen):
        if type(stem) is not Stem:
            raise TypeError("stem must be a Stem")
        self.stem, self.name, self.ours, self.seen = stem, name, ours, seen

    def __lt__(self, Entry other not None):
        return (PyUnicode_Compare(self.stem, other.stem) or PyUnicode_Compare(self.name, other.name)) < 0


@cython.final
@cython.auto_pickle(False)
cdef class FairQueue:
    """Most urgent first, then oldest first, but a sender yields to the others after BURST packets."""

    cdef dict lanes  # urgency and sender -> a heap of entries
    cdef list turns  # a heap of (urgency, round, oldest, served, lane)
    cdef dict rounds
    cdef readonly Py_ssize_t size

    def __cinit__(self):
        self.lanes, self.turns, self.rounds = {}, [], dict.fromkeys(range(4), 0)

    cpdef push(self, Entry entry):
        lane = entry.stem.lane
        if lane in self.lanes:
            heappush(self.lanes[lane], entry)
        else:
            urgency = entry.stem.urgency
            # A newcomer joins the next round: a stream of them must not keep this round open for ever.
            heappush(self.turns, (urgency, self.rounds[urgency] + 1, entry.stem, 0, lane))
            self.lanes[lane] = [entry]
        self.size += 1

    def urgency(self):
        """Of the next entry, 0 for critical to 3 for low. The queue must not be empty."""
        return self.turns[0][0]

    cpdef Entry pop(self):
        cdef long long turn, served
        urgency, turn, _, served, lane = <tuple> self.turns[0]
        cdef list entries = self.lanes[lane]
        entry = heappop(entries)
        self.size -= 1
        self.rounds[urgency] = turn
        if entries:
            turn, served = turn + (served + 1) // MOST_IN_A_ROW, (served + 1) % MOST_IN_A_ROW
            heapreplace(self.turns, (urgency, turn, (<Entry> entries[0]).stem, served, lane))
        else:
            heappop(self.turns)
            del self.lanes[lane]
        return entry


@cython.auto_pickle(False)
cdef class Lineup:
    """The part of bus/mailbox/backlog.py that every packet passes through.

    `known` has each waiting file. An entry that is no longer there stays in `queue` until its turn comes.
    `parked`, `retries` and `unsettled` hold what the backlog knows of files that it has set by.
    `diverted` maps a reply tag to the list of whoever waits for that reply.
    """

    cdef readonly FairQueue queue
    cdef readonly dict known, diverted, parked, retries, unsettled

    def __cinit__(self):
        self.queue, self.known, self.diverted = FairQueue(), {}, {}
        self.parked, self.retries, self.unsettled = {}, {}, {}

    cpdef add(self, stem, str name, bint ours, seen):
        entry = self.known[name] = Entry.__new__(Entry, stem, name, ours, seen)
        self.restore(entry)

    def add_if_ours(self, str name not None, seen):
        """Adds a name that we made, unless it is known. Says whether it did."""
        stem = None if name in self.known else Stem.of_file(name)
        if stem is not None:
            self.add(stem, name, True, seen)
        return stem is not None

    def forget(self, str name not None):
        self.known.pop(name, None)
        if self.parked or self.unsettled:
            self.parked.pop(name, None)
            self.retries.pop(name, None)
            self.unsettled.pop(name, None)

    def pop(self):
        cdef Entry entry
        while self.queue.size:
            entry = self.queue.pop()
            if self.known.get(entry.name) is entry:
                return entry
        return None

    cpdef restore(self, Entry entry):
        waiter = self.diverted.get(entry.stem.answers) if self.diverted else None
        if waiter is None:
            self.queue.push(entry)
        else:
            waiter.append(entry)
