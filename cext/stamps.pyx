"""The ids, times and file names that are made for every packet. bus/filenames.py describes the names."""

from cpython.unicode cimport PyUnicode_DecodeASCII
from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memcpy
from posix.time cimport CLOCK_REALTIME, clock_gettime, timespec

import os
import time

cdef extern from "Python.h":
    const char *PyUnicode_AsUTF8AndSize(object text, Py_ssize_t *size) except NULL
    Py_UCS4 PyUnicode_ReadChar(object text, Py_ssize_t index)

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
cdef uint64_t last_stamp = 0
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
    cdef char out[8]
    put_hex(out, crc_of(str(text)), 8)
    return PyUnicode_DecodeASCII(out, 8, NULL)


def new_id():
    """A random UUID (version 4)."""
    cdef char out[36]
    put_random(out, 36)
    out[8] = out[13] = out[18] = out[23] = c"-"
    out[14] = c"4"
    out[19] = HEX[8 + ((out[19] if out[19] <= c"9" else out[19] + 1) & 3)]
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


def stem(int urgency, uint64_t stamp, origin, correlation):
    """A stem with a random part, and with a reply tag if `correlation` is not empty."""
    cdef char out[46]
    out[0] = HEX[urgency & 3]
    out[1] = out[18] = out[27] = out[36] = c"-"
    out[37] = c"r"
    put_hex(out + 2, stamp, 16)
    put_hex(out + 19, crc_of(str(origin)), 8)
    put_random(out + 28, 8)
    out[28] = HEX[8 + ((out[28] if out[28] <= c"9" else out[28] + 1) & 7)]  # below 8, it would be a life
    if correlation:
        put_hex(out + 38, crc_of(str(correlation)), 8)
    return PyUnicode_DecodeASCII(out, 46 if correlation else 36, NULL)


cdef Py_ssize_t past_hex(str text, Py_ssize_t at, Py_ssize_t end, Py_UCS4 highest=u"f") except -1:
    """Where the run of digits from `at` ends."""
    while at < end and (u"0" <= text[at] <= u"9" or u"a" <= text[at] <= highest):
        at += 1
    return at


cdef inline bint has_part(str text, Py_ssize_t at, Py_ssize_t end, Py_UCS4 letter) except -1:
    return at + 2 < end and text[at] == u"-" and text[at + 1] == letter


def stem_of(str name not None, str extension not None):
    """The stem of a name that we made, else None."""
    cdef Py_ssize_t at = 1, end = len(name) - len(extension), stop
    if end < 36 or not name.endswith(extension) or not u"0" <= name[0] <= u"3":
        return None
    for stop in (18, 27, 36):
        if name[at] != u"-" or past_hex(name, at + 1, end) != stop:
            return None
        at = stop
    if has_part(name, at, end, u"r") and past_hex(name, at + 2, end) == at + 10:
        at += 10
    if has_part(name, at, end, u"w") and at + 2 < (stop := past_hex(name, at + 2, end)) <= at + 10:
        at = stop
    if has_part(name, at, end, u"a") and at + 2 < (stop := past_hex(name, at + 2, end, u"9")) <= at + 8:
        at = stop
    if has_part(name, at, end, u"d") and at + 2 < (stop := past_hex(name, at + 2, end, u"9")) <= at + 4:
        at = stop
    return name[:end] if at == end else None
