"""The hashes by which routed packets are known, and a filter that tells from memory that an id is new."""

cimport cython

from hashlib import blake2b

cdef enum:
    AT_ONCE = 2048

SLICE = AT_ONCE
cdef bytes PAST_EVERY_KEY = b"\xff" * 64
cdef object new_key = blake2b(digest_size=16).copy, new_digest = blake2b(digest_size=7).copy


def key_of(packet_id):
    """A hash. That of a `new_reading_id` starts with its period, so that a stream's keys fill one page after another."""
    state = new_key()
    state.update(packet_id.encode("utf-8", "surrogatepass"))
    if not packet_id.startswith("-8000-8000-", 13):
        return state.digest()
    period = packet_id[9:13] + packet_id[24:27]
    return period.encode("utf-8", "surrogatepass") + state.digest()[:10]


def digest_of(*parts):
    """56 bits, of the parts joined by NULs."""
    cdef unsigned long long number = 0
    cdef unsigned char byte
    state = new_digest()
    state.update(b"\0".join(parts))
    for byte in <bytes> state.digest():
        number = number << 8 | byte
    return number


cdef inline Py_ssize_t bit_of(bytes key) except -1:
    return key[-3] << 16 | key[-2] << 8 | key[-1]


@cython.final
@cython.auto_pickle(False)
cdef class IdFilter:
    """One bit for each ending of three bytes among the stored keys: 2 MiB. It may err only towards "perhaps".

    `keys_after(key, count)` gives the next stored keys, in order. They are read a slice at a time, so that a
    long history delays no start; a key beyond those read may be stored. Whoever stores a key must `add` it.
    """

    cdef object keys_after
    cdef bytearray bits
    cdef bytes read_to

    def __cinit__(self, keys_after):
        self.keys_after, self.bits, self.read_to = keys_after, bytearray(1 << 21), b""

    def may_hold(self, bytes key not None):
        cdef Py_ssize_t bit = bit_of(key)
        return bool(self.bits[bit >> 3] >> (bit & 7) & 1) or key > self.read_to

    def add(self, keys):
        cdef Py_ssize_t bit
        for key in keys:
            bit = bit_of(key)
            self.bits[bit >> 3] |= 1 << (bit & 7)

    def read_on(self):
        if self.read_to != PAST_EVERY_KEY:
            keys = self.keys_after(self.read_to, AT_ONCE)
            self.add(keys)
            self.read_to = keys[-1] if len(keys) == AT_ONCE else PAST_EVERY_KEY
