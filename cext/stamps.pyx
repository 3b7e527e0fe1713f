"""The ids, times and file names that are made for every packet. bus/mailbox/filenames.py draws the names."""

from cpython.unicode cimport PyUnicode_DecodeASCII
from libc.math cimport INFINITY
from libc.stdint cimport uint32_t, uint64_t
from libc.stdio cimport sprintf
from libc.string cimport memcmp, memcpy
from posix.time cimport CLOCK_REALTIME, clock_gettime, timespec

cimport cython

import os
import time

cdef extern from "Python.h":
    const char *PyUnicode_AsUTF8AndSize(object text, Py_ssize_t *size) except NULL
    bint PyUnicode_IS_ASCII(object text)

cdef enum:
    PERIOD_SECONDS = 32
    IN_A_GROUP = 512  # readings' ids with one start, so that the first eight digits still tell them apart

cdef const char *HEX = b"0123456789abcdef"
cdef uint32_t CRC[256]
cdef uint32_t _byte, _value
for _byte in range(256):
    _value = _byte
    for _ in range(8):
        _value = (_value >> 1) ^ (0xEDB88320U if _value & 1 else 0)
    CRC[_byte] = _value

cdef bytes pool = b""
cdef Py_ssize_t pool_used = 0
cdef uint64_t last_stamp = 0, readings = 0
cdef long long cached_second = -1
cdef bytes cached_prefix = b""


def _empty_pool():
    global pool, pool_used
    pool, pool_used = b"", 0


os.register_at_fork(after_in_child=_empty_pool)


cdef int put_random(char *out, int digits) except -1:
    """An even number of hex digits, from bytes that are fetched a few hundred at a time."""
    global pool, pool_used
    cdef const unsigned char *raw
    cdef int index
    if pool_used + digits // 2 > len(pool):
        fresh = os.urandom(512)  # releases the GIL, so assign only afterwards
        pool, pool_used = fresh, 0
    raw = <const unsigned char *> pool + pool_used
    pool_used += digits // 2
    for index in range(digits // 2):
        put_hex(out + 2 * index, raw[index], 2)
    return 0


cdef inline char *put_hex(char *out, uint64_t value, int digits) noexcept:
    cdef int index
    for index in range(digits):
        out[index] = HEX[value >> 4 * (digits - 1 - index) & 15]
    return out + digits


cdef uint32_t crc_of(str text) except? 0:
    cdef bytes raw = text.encode("utf-8", "surrogatepass")
    cdef uint32_t crc = 0xFFFFFFFFU
    cdef unsigned char byte
    for byte in raw:
        crc = CRC[(crc ^ byte) & 255] ^ (crc >> 8)
    return ~crc


def tag(text):
    """The CRC-32 of the text, in hex."""
    return hex_tag(crc_of(str(text)))


def new_id():
    """A random UUID (version 4)."""
    cdef char out[36]
    put_random(out, 36)
    out[8] = out[13] = out[18] = out[23] = c"-"
    out[14] = c"4"
    out[19] = HEX[8 + ((out[19] if out[19] <= c"9" else out[19] + 1) & 3)]
    return PyUnicode_DecodeASCII(out, 36, NULL)


def new_reading_id():
    """A UUID (version 8) that sorts beside the other publications of its time.

    Under random ids each reading would rewrite a page of its own in every index. This one starts with three
    digits that it shares with its neighbours, and holds the number of its period: gggrrrrr-pppp-8000-8000-ppprrrrrrrrr.
    """
    global readings
    cdef char out[36]
    cdef timespec now
    cdef uint64_t period
    clock_gettime(CLOCK_REALTIME, &now)
    period = now.tv_sec // PERIOD_SECONDS
    put_random(out, 36)
    put_hex(out, period * 1237 + readings // IN_A_GROUP * 2741, 3)  # odd factors, to use every start
    readings += 1
    out[8] = c"-"
    put_hex(out + 9, period >> 12, 4)
    memcpy(out + 13, b"-8000-8000-", 11)
    put_hex(out + 24, period, 3)
    return PyUnicode_DecodeASCII(out, 36, NULL)


def temporary_name():
    cdef char out[21]
    out[0] = c"."
    put_random(out + 1, 16)
    memcpy(out + 17, b".tmp", 4)
    return PyUnicode_DecodeASCII(out, 21, NULL)


def now_iso():
    """The present as ISO 8601 text in UTC, to the microsecond."""
    global cached_second, cached_prefix
    cdef timespec now
    cdef char out[32]
    cdef long micros
    cdef int index
    clock_gettime(CLOCK_REALTIME, &now)
    if now.tv_sec != cached_second:
        prefix = time.strftime("%Y-%m-%dT%H:%M:%S.", time.gmtime(now.tv_sec)).encode().ljust(20)
        cached_prefix, cached_second = prefix, now.tv_sec
    memcpy(out, <const char *> cached_prefix, 20)
    micros = now.tv_nsec // 1000
    for index in range(25, 19, -1):
        out[index] = HEX[micros % 10]
        micros //= 10
    memcpy(out + 26, b"+00:00", 6)
    return PyUnicode_DecodeASCII(out, 32, NULL)


def next_stamp():
    """The time in nanoseconds, but later than every earlier stamp of this process, whatever the clock does."""
    global last_stamp
    cdef timespec now
    clock_gettime(CLOCK_REALTIME, &now)
    last_stamp = max(<uint64_t> now.tv_sec * 1000000000U + now.tv_nsec, last_stamp + 1)
    return last_stamp


cdef enum:
    TTL_IN_SECONDS = 1 << 28  # a smaller ttl is in milliseconds
    LATEST = 0x7E  # the last byte of a stamp, whose 256 ns order nothing
    KEY_SIZE = 36
    EXTENSION_SIZE = 10

cdef uint32_t NO_TTL = 0x80000000U, UNKNOWN = 0xFFFFFFFFU
cdef dict URGENCY = {"critical": 0, "high": 1, "normal": 2, "low": 3}
EXTENSION = ".uscp.json"
UNKNOWN_WAIT = UNKNOWN

cdef struct Fields:
    uint64_t urgency, stamp, sender, unique, answers, waited, failures, deaths
    bint is_reply


cdef const char *number(const char *at, const char *end, int base, int least, int most, uint64_t *out) noexcept:
    """Reads from `least` to `most` digits. Gives their end, or NULL."""
    cdef const char *start = at
    out[0] = 0
    while at < end and (c"0" <= at[0] <= c"9" or (base == 16 and c"a" <= at[0] <= c"f")):
        out[0] = out[0] * base + (at[0] & 15) + 9 * (at[0] > c"9")
        at += 1
    return at if least <= at - start <= most else NULL


cdef inline bint has_part(const char *at, const char *end, char letter) noexcept:
    return at != NULL and at + 2 < end and at[0] == c"-" and at[1] == letter


cdef bint read_fields(const char *at, Py_ssize_t size, Fields *fields) noexcept:
    cdef const char *end = at + size
    if size < KEY_SIZE or not (c"0" <= at[0] <= c"3" and at[1] == at[18] == at[27] == c"-"):
        return False
    fields.urgency = at[0] & 3
    fields.answers = fields.waited = fields.failures = fields.deaths = 0
    if not (number(at + 2, end, 16, 16, 16, &fields.stamp) and number(at + 19, end, 16, 8, 8, &fields.sender)):
        return False
    at = number(at + 28, end, 16, 8, 8, &fields.unique)
    fields.is_reply = has_part(at, end, c"r")
    if fields.is_reply:
        at = number(at + 2, end, 16, 8, 8, &fields.answers)
    if has_part(at, end, c"w"):
        at = number(at + 2, end, 16, 1, 8, &fields.waited)
    if has_part(at, end, c"a"):
        at = number(at + 2, end, 10, 1, 6, &fields.failures)
    if has_part(at, end, c"d"):
        at = number(at + 2, end, 10, 1, 2, &fields.deaths)
    return at == end


cdef Stem read_stem(text, const char *suffix, Py_ssize_t suffix_size):
    cdef Fields fields
    cdef Py_ssize_t size
    if not isinstance(text, str):
        raise TypeError(f"a name is text, not {type(text).__name__}")
    if not PyUnicode_IS_ASCII(text):
        return None
    cdef const char *start = PyUnicode_AsUTF8AndSize(text, &size)
    size -= suffix_size
    if not read_fields(start, size, &fields) or memcmp(start + size, suffix, suffix_size):
        return None
    return stem_from(start, size, &fields)


cdef Stem write_stem(Fields *fields):
    cdef char out[72]
    cdef char *at = out + KEY_SIZE
    out[0] = HEX[fields.urgency]
    out[1] = out[18] = out[27] = c"-"
    put_hex(out + 2, fields.stamp, 16)
    put_hex(out + 19, fields.sender, 8)
    put_hex(out + 28, fields.unique, 8)
    if fields.is_reply:
        memcpy(at, b"-r", 2)
        at = put_hex(at + 2, fields.answers, 8)
    if fields.waited:
        at += sprintf(at, b"-w%x", <unsigned int> fields.waited)
    if fields.failures:
        at += sprintf(at, b"-a%u", <unsigned int> fields.failures)
    if fields.deaths:
        at += sprintf(at, b"-d%u", <unsigned int> fields.deaths)
    return stem_from(out, at - out, fields)


cdef Stem stem_from(const char *text, Py_ssize_t size, Fields *fields):
    cdef Stem stem = Stem.__new__(Stem, PyUnicode_DecodeASCII(text, size, NULL))
    stem.fields = fields[0]
    return stem


cdef uint32_t life_of(ttl) except? 0:
    """What stands for a ttl in a name. With none, it is random."""
    cdef char digits[8]
    cdef uint64_t value
    if ttl is None:
        put_random(digits, 8)
        number(digits, digits + 8, 16, 8, 8, &value)
        return value | NO_TTL
    cdef double seconds = max(<double> ttl, 0)
    if seconds * 1000 < TTL_IN_SECONDS:
        return <uint32_t> (seconds * 1000)
    return <uint32_t> min(TTL_IN_SECONDS + seconds, NO_TTL - 1)


cdef str hex_tag(uint64_t value):
    cdef char out[8]
    put_hex(out, value, 8)
    return PyUnicode_DecodeASCII(out, 8, NULL)


@cython.final
@cython.auto_pickle(False)
cdef class Stem(unicode):
    """A packet file's name, less its extension: text, whose parts have names. stamps.pyi describes them."""

    cdef Fields fields

    def __init__(self, text):
        cdef Stem found = read_stem(text, b"", 0)
        if found is None:
            raise ValueError(f"{text!r:.80} is not the stem of a packet's file")
        self.fields = found.fields

    def __reduce__(self):
        return Stem, (str(self),)

    @staticmethod
    def parse(text):
        return read_stem(text, b"", 0)

    @staticmethod
    def of_file(name):
        return read_stem(name, b".uscp.json", EXTENSION_SIZE)

    @staticmethod
    def new(priority, uint64_t stamp, origin, correlation, long long waited_ms=0, ttl=None, bint latest=False):
        cdef Fields fields
        fields.urgency, fields.stamp = URGENCY[priority], stamp >> 8 << 8 | LATEST if latest else stamp
        fields.sender, fields.unique = crc_of(str(origin)), life_of(ttl)
        fields.is_reply = bool(correlation)
        fields.answers = crc_of(str(correlation)) if fields.is_reply else 0
        fields.waited = min(max(waited_ms, 0), <long long> UNKNOWN)
        fields.failures = fields.deaths = 0
        return write_stem(&fields)

    def but(self, *, stamp=None, unique=None, waited_ms=None, failures=None, deaths=None):
        cdef Fields fields = self.fields
        if stamp is not None:
            fields.stamp = stamp
        if unique is not None:
            fields.unique = <uint32_t> int(unique, 16)
        if waited_ms is not None:
            fields.waited = min(waited_ms, UNKNOWN_WAIT)
        if failures is not None:
            fields.failures = min(failures, 999_999)
        if deaths is not None:
            fields.deaths = min(deaths, 99)
        return write_stem(&fields)

    def made_unique(self):
        cdef Fields fields = self.fields
        fields.unique = life_of(None)
        return write_stem(&fields)

    def after_failure(self):
        return self.but(failures=self.fields.failures + 1, deaths=0)

    @property
    def file(self):
        return self + EXTENSION

    @property
    def key(self):
        return self[:KEY_SIZE]

    @property
    def lane(self):
        return self.fields.urgency << 32 | self.fields.sender

    @property
    def urgency(self):
        return self.fields.urgency

    @property
    def stamp(self):
        return self.fields.stamp

    @property
    def is_latest(self):
        return self.fields.stamp & 0xFF == LATEST

    @property
    def sender(self):
        return hex_tag(self.fields.sender)

    @property
    def unique(self):
        return hex_tag(self.fields.unique)

    @property
    def ttl(self):
        cdef uint64_t ttl = self.fields.unique
        if ttl >= NO_TTL:
            return None
        return ttl / 1000.0 if ttl < TTL_IN_SECONDS else <double> (ttl - TTL_IN_SECONDS)

    @property
    def deadline(self):
        return INFINITY if self.fields.unique >= NO_TTL else self.fields.stamp / 1e9 + <double> self.ttl

    @property
    def answers(self):
        return hex_tag(self.fields.answers) if self.fields.is_reply else None

    @property
    def waited_ms(self):
        return self.fields.waited

    @property
    def first_seen(self):
        return None if self.fields.waited == UNKNOWN else self.fields.stamp / 1e9 - self.fields.waited / 1e3

    @property
    def failures(self):
        return self.fields.failures

    @property
    def deaths(self):
        return self.fields.deaths
