"""Recognises a *plain* packet file, without building its values.

A plain file is what `Packet.to_bytes` writes for a small packet: canonical text with every field and no
other, a header that needs no escape, and then the signature. Whatever `scan` accepts, the parser reads and
canonical.pyx writes back byte for byte. It may decline more than it must: the caller then takes the long way.

Every scan relies on the NUL that ends a bytes object, and gives the end of what it passed, or NULL.
"""

from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from cpython.mem cimport PyMem_Free
from cpython.unicode cimport PyUnicode_DecodeASCII
from libc.string cimport memcmp, memcpy, strlen, strncmp

cimport cython


cdef extern from "Python.h":
    double PyOS_string_to_double(const char *text, char **end, void *overflow) except? -1.0
    char *PyOS_double_to_string(double number, char style, int precision, int flags, int *kind) except NULL
    int Py_DTSF_ADD_DOT_0

ctypedef const char *Place

cdef enum:
    LARGEST = 24 << 10  # so that a full batch of them is still a short one
    DEPTH_CEILING = 256

cdef enum:
    CORRELATION, DESTINATION, INTENT, ORIGIN, PACKET_ID, PRIORITY, TIMESTAMP, VERSION, SIGNATURE, KEY_ID, WORDS

MOST_BYTES = LARGEST
cdef Place BEFORE[10]
BEFORE[:] = [
    b',"header":{"correlation_id":', b',"destination_id":', b',"intent":', b',"origin_id":', b',"packet_id":',
    b',"priority":', b',"timestamp":', b',"version":', b'},"signature":{"value":',
    b',"algorithm":"HMAC-SHA256","key_id":',
]
cdef bint BARE[256]
cdef int _code
for _code in range(256):
    BARE[_code] = 0x20 <= _code < 0x7F and _code != c'"' and _code != c"\\"


cdef inline Place literal(Place at, Place text) noexcept:
    return at + strlen(text) if at and strncmp(at, text, strlen(text)) == 0 else NULL


cdef inline Place bare(Place at) noexcept:
    while BARE[<unsigned char> at[0]]:
        at += 1
    return at


cdef inline Place digits(Place at) noexcept:
    while c"0" <= at[0] <= c"9":
        at += 1
    return at


cdef Place word(Place at) noexcept:
    """A string with no escape."""
    if not at or at[0] != c'"':
        return NULL
    at = bare(at + 1)
    return at + 1 if at[0] == c'"' else NULL


cdef Place string(Place at) noexcept:
    cdef int code, index
    if not at or at[0] != c'"':
        return NULL
    at = bare(at + 1)
    while at[0] == c"\\":
        if at[1] == c"u":
            code = 0
            for index in range(2, 6):
                if not (c"0" <= at[index] <= c"9" or c"a" <= at[index] <= c"f"):
                    return NULL
                code = code * 16 + (at[index] & 15) + 9 * (at[index] > c"9")
            if 0x20 <= code < 0x7F or code in (8, 9, 10, 12, 13):  # each has a shorter spelling
                return NULL
            at += 4
        elif at[1] not in b'"\\bfnrt':
            return NULL
        at = bare(at + 2)
    return at + 1 if at[0] == c'"' else NULL


cdef Place number(Place start) except? NULL:
    cdef Place first = start + (start[0] == c"-"), point = digits(first), at
    cdef char *end
    cdef char *spelled
    if point == first or (first[0] == c"0" and point > first + 1):
        return NULL
    if point[0] != c"." and point[0] != c"e":
        if point - first > 40 or (first > start and first[0] == c"0"):
            return NULL
        return point
    at = digits(point + 1)
    # Up to 15 digits survive as a double, so no other spelling of it is shorter.
    if point[0] == c"." and at > point + 1 and at - first <= 16 and at[0] != c"e":
        if (at[-1] != c"0" or at == point + 2) and not literal(first, b"0.000"):
            return at
    spelled = PyOS_double_to_string(PyOS_string_to_double(start, &end, NULL), c"r", 0, Py_DTSF_ADD_DOT_0, NULL)
    at = literal(start, spelled)
    PyMem_Free(spelled)
    return at if at == end else NULL


cdef inline bint precedes(Place one, Py_ssize_t size, Place other, Py_ssize_t other_size) noexcept:
    cdef int order = memcmp(one, other, min(size, other_size))
    return order < 0 or (order == 0 and size < other_size)


cdef inline char *put(char *out, Place start, Place end) noexcept:
    memcpy(out, start, end - start)
    return out + (end - start)


@cython.final
@cython.auto_pickle(False)
@cython.freelist(8)
cdef class Text:
    """A plain file. plain.pyi describes its parts."""

    cdef readonly bytes data, payload
    cdef readonly str origin, destination, packet_id, correlation, intent, priority, signature
    cdef readonly int body_end, depth
    cdef public object verified, given
    cdef Place schema_start, gap_at, envelope_start, envelope_end
    cdef Place starts[10]
    cdef Place ends[10]

    def rest(self):
        """The timestamp, the version and the key's id."""
        return self.field(TIMESTAMP), self.field(VERSION), self.field(KEY_ID)

    @property
    def schema(self):
        return self.schema_start[: <Place> self.data + self.body_end - 1 - self.schema_start]

    @property
    def envelope(self):
        return self.envelope_start[: self.envelope_end - self.envelope_start] if self.envelope_end else b""

    @property
    def kind(self):
        cdef Py_ssize_t size = (
            1 + (self.ends[ORIGIN] - self.starts[DESTINATION]) + (self.ends[PRIORITY] - self.starts[PRIORITY])
            + (self.ends[KEY_ID] - self.starts[KEY_ID]) + (<Place> self.data + self.body_end - self.schema_start)
            + (self.envelope_end - self.envelope_start)
        )
        cdef bytes kind = PyBytes_FromStringAndSize(NULL, size)
        cdef char *out = PyBytes_AS_STRING(kind)
        out[0] = self.correlation is not None
        out = put(out + 1, self.starts[DESTINATION], self.ends[ORIGIN])  # the intent lies between
        out = put(out, self.starts[PRIORITY], self.ends[PRIORITY])
        out = put(out, self.starts[KEY_ID], self.ends[KEY_ID])
        out = put(out, self.schema_start, <Place> self.data + self.body_end)
        if self.envelope_end:
            put(out, self.envelope_start, self.envelope_end)
        return kind

    def outline(self):
        cdef Place start = self.data, end = start + self.body_end, resume = self.gap_at
        if self.envelope_end:
            resume = self.envelope_end + (self.gap_at[-1] == c"{" and self.envelope_end[0] == c",")
        cdef bytes body = PyBytes_FromStringAndSize(NULL, (self.gap_at - start) + (end - resume))
        put(put(PyBytes_AS_STRING(body), start, self.gap_at), resume, end)
        return body, self.gap_at - start

    def header(self, cls, tuple heading not None):
        origin, destination, intent, priority = heading
        header = cls.__new__(cls)
        header.origin_id, header.packet_id = origin, self.packet_id
        header.intent, header.priority, header.destination_id = intent, priority, destination
        header.timestamp, header.version = self.field(TIMESTAMP), self.field(VERSION)
        header.correlation_id = self.correlation
        return header

    cdef str field(self, int index):
        return PyUnicode_DecodeASCII(self.starts[index] + 1, self.ends[index] - self.starts[index] - 2, NULL)

    cdef Place value(self, Place at, int depth) except? NULL:
        """`depth` counts the objects and lists around it."""
        cdef Place key = NULL, end = NULL
        cdef Py_ssize_t size = 0
        cdef char closing = at[0] + 2
        if at[0] == c'"':
            return string(at)
        if at[0] == c"n" or at[0] == c"t":
            return literal(at, <Place> b"null" if at[0] == c"n" else <Place> b"true")
        if at[0] != c"{" and at[0] != c"[":
            return literal(at, b"false") if at[0] == c"f" else number(at)
        if depth >= DEPTH_CEILING:
            return NULL
        self.depth = max(self.depth, depth + 1)
        if at[1] == closing:
            return at + 2
        while True:
            at += 1
            if closing == c"}":
                end = word(at)
                if not end or end[0] != c":" or (key and not precedes(key, size, at + 1, end - at - 2)):
                    return NULL
                key, size = at + 1, end - at - 2
                at = end + 1
            at = self.value(at, depth + 1)
            if depth == 2 and precedes(key, size, b"cns/v1", 6):
                self.gap_at = at
            elif depth == 2 and literal(key, b'cns/v1"'):
                self.envelope_start, self.envelope_end = end + 1, at
            if not at or at[0] != c",":
                return at + 1 if at and at[0] == closing else NULL


def scan(bytes data not None):
    """The file as a Text, or None if it is not plain. Its signature is not checked."""
    cdef Place start = data, at = literal(start, b'{"body":{"data":')
    cdef Text text
    cdef int index
    cdef Py_ssize_t size
    if not at or at[0] != c"{" or len(data) > LARGEST:
        return None
    text = Text.__new__(Text)
    text.gap_at = at + 1
    at = string(literal(text.value(at, 2), b',"encoding":'))
    at = string(literal(at, b',"message":'))
    at = literal(string(literal(at, b',"mime_type":')), b',"schema":')
    if not at:
        return None
    text.schema_start = at
    at = literal(literal(at, b"null") if at[0] == c"n" else string(at), b"}")
    if not at:
        return None
    text.body_end = at - start
    for index in range(WORDS):
        at = text.starts[index] = literal(at, BEFORE[index])
        at = text.ends[index] = at + 4 if index == CORRELATION and literal(at, b"null") else word(at)
        if not at or at == text.starts[index] + 2:  # an empty field may stand for a default
            return None
    if literal(at, b',"verified":null}}') != start + len(data):
        return None
    size = text.ends[VERSION] - start + 1
    text.data, text.payload = data, PyBytes_FromStringAndSize(NULL, size + 1)
    memcpy(PyBytes_AS_STRING(text.payload), start, size)
    PyBytes_AS_STRING(text.payload)[size] = c"}"
    text.origin, text.destination = text.field(ORIGIN), text.field(DESTINATION)
    text.intent, text.priority = text.field(INTENT), text.field(PRIORITY)
    text.packet_id, text.signature = text.field(PACKET_ID), text.field(SIGNATURE)
    if text.starts[CORRELATION][0] == c'"':
        text.correlation = text.field(CORRELATION)
    return text
