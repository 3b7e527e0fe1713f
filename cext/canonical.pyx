"""Canonical JSON: the bytes of json.dumps(value, sort_keys=True, separators=(",", ":")).

Unlike the standard library it refuses non-finite numbers and non-string keys, and it stops at a depth
and a size, which is also what ends circular data.
"""

from cpython.bytes cimport PyBytes_FromStringAndSize
from cpython.mem cimport PyMem_Free, PyMem_Realloc
from cpython.pyport cimport PY_SSIZE_T_MAX
from libc.math cimport fabs, isfinite, rint
from libc.string cimport memcpy, strlen

cimport cython

from cns_bridge.errors import LimitError, PacketError


cdef extern from "Python.h":
    int PyUnicode_KIND(object text)
    void *PyUnicode_DATA(object text)
    Py_UCS4 PyUnicode_READ(int kind, void *data, Py_ssize_t index)
    Py_ssize_t PyUnicode_GetLength(object text) except -1
    double PyFloat_AS_DOUBLE(object number)
    long long PyLong_AsLongLongAndOverflow(object number, int *overflow) except? -1
    char *PyOS_double_to_string(double number, char style, int precision, int flags, int *kind) except NULL
    int Py_DTSF_ADD_DOT_0

# The writer recurses on the C stack, so no caller may ask for more than this.
cdef int DEPTH_CEILING = 256
cdef const char *HEX = b"0123456789abcdef"
# For each Latin-1 character: 0 to copy it, else the letter that follows the backslash.
cdef char ESCAPES[256]
cdef int _code
for _code in range(256):
    ESCAPES[_code] = 0 if 0x20 <= _code < 0x7F else c"u"
for _code, _letter in zip(b'"\\\b\f\n\r\t', b'"\\bfnrt'):
    ESCAPES[_code] = _letter


@cython.final
@cython.internal
@cython.freelist(4)
cdef class Writer:
    cdef char *start
    cdef Py_ssize_t used, capacity, max_bytes
    cdef int max_depth

    def __dealloc__(self):
        PyMem_Free(self.start)

    cdef int check_size(self, Py_ssize_t size) except -1:
        if size > self.max_bytes:
            raise LimitError("max_packet_bytes", self.max_bytes, "the packet is too large")
        return 0

    cdef inline int reserve(self, Py_ssize_t extra) except -1:
        cdef char *grown
        cdef Py_ssize_t capacity
        if self.used + extra >= self.capacity:  # so `start` is never NULL afterwards, even for no bytes
            self.check_size(self.used)
            capacity = max(self.used + extra, self.capacity * 2, 2048)
            grown = <char *> PyMem_Realloc(self.start, capacity)
            if grown == NULL:
                raise MemoryError
            self.start, self.capacity = grown, capacity
        return 0

    cdef inline int put(self, const char *text) except -1:
        cdef Py_ssize_t size = strlen(text)
        self.reserve(size)
        memcpy(self.start + self.used, text, size)
        self.used += size
        return 0

    cdef int string(self, object text) except -1:
        cdef Py_ssize_t length = PyUnicode_GetLength(text), index = 0, stop
        cdef int kind = PyUnicode_KIND(text)
        cdef void *data = PyUnicode_DATA(text)
        cdef unsigned int code
        cdef char *out
        self.check_size(self.used + length)
        self.put(b'"')
        while index < length:
            stop = min(length, index + 4096)
            self.reserve(12 * (stop - index))  # a surrogate pair is the longest escape
            out = self.start + self.used
            while index < stop:
                if kind == 1:
                    while index + 8 <= stop and is_plain(<char *> data + index):
                        memcpy(out, <char *> data + index, 8)
                        out, index = out + 8, index + 8
                    if index == stop:
                        break
                    code = (<unsigned char *> data)[index]
                else:
                    code = PyUnicode_READ(kind, data, index)
                index += 1
                if code < 256 and ESCAPES[code] == 0:
                    out[0] = <char> code
                    out += 1
                elif code < 256 and ESCAPES[code] != c"u":
                    out[0], out[1] = c"\\", ESCAPES[code]
                    out += 2
                elif code < 0x10000:
                    out = escape(out, code)
                else:
                    code -= 0x10000
                    out = escape(escape(out, 0xD800 | code >> 10), 0xDC00 | code & 0x3FF)
            self.used = out - self.start
        return self.put(b'"')

    cdef int enter(self, int depth) except -1:
        if depth > self.max_depth:
            raise LimitError("max_nesting", self.max_depth, "the data is nested too deeply, or is circular")
        return 0

    cdef int value(self, object item, int depth) except -1:
        cdef int overflow
        cdef long long number
        if isinstance(item, str):
            return self.string(item)
        if item is None:
            return self.put(b"null")
        if item is True:
            return self.put(b"true")
        if item is False:
            return self.put(b"false")
        if isinstance(item, dict):
            return self.mapping(item if type(item) is dict else dict(item.items()), depth + 1)
        if isinstance(item, (list, tuple)):
            return self.sequence(item, depth + 1)
        if isinstance(item, int):
            number = PyLong_AsLongLongAndOverflow(item, &overflow)
            if not overflow:
                return self.integer(number)
            try:
                return self.put(<bytes> int.__repr__(item).encode())
            except ValueError as error:
                raise PacketError(f"an integer is too long: {error}") from None
        if isinstance(item, float):
            if not isfinite(PyFloat_AS_DOUBLE(item)):
                raise PacketError(f"JSON cannot hold the non-finite number {item}")
            return self.real(PyFloat_AS_DOUBLE(item))
        raise PacketError(f"an object of type {type(item).__name__} is not JSON serializable")

    cdef int integer(self, long long number) except -1:
        cdef char digits[22]
        cdef char *first = digits + 21
        cdef unsigned long long rest = -(<unsigned long long> number) if number < 0 else <unsigned long long> number
        first[0] = 0
        while rest or first == digits + 21:
            first -= 1
            first[0] = HEX[rest % 10]
            rest //= 10
        if number < 0:
            first -= 1
            first[0] = c"-"
        return self.put(first)

    cdef int real(self, double number) except -1:
        cdef char *spelled
        cdef double scale = 1, scaled
        cdef int places = 0, index
        cdef long long fraction
        # repr() is the shortest text that reads back the same, and finding it is slow. A number with a few
        # decimals has at most 15 digits, so it is the only such text if it does read back.
        while 1e-3 <= fabs(number) < 1e9 and places < 6:
            scale, places = scale * 10, places + 1
            scaled = rint(fabs(number) * scale)
            if scaled / scale == fabs(number):
                self.put(b"-" if number < 0 else b"")
                self.integer(<long long> scaled // <long long> scale)
                self.reserve(places + 1)
                fraction = <long long> scaled
                self.start[self.used] = c"."
                for index in range(places, 0, -1):
                    self.start[self.used + index] = HEX[fraction % 10]
                    fraction //= 10
                self.used += places + 1
                return 0
        spelled = PyOS_double_to_string(number, c"r", 0, Py_DTSF_ADD_DOT_0, NULL)
        try:
            return self.put(spelled)
        finally:
            PyMem_Free(spelled)

    cdef int sequence(self, object items, int depth) except -1:
        cdef bint first = True
        self.enter(depth)
        self.put(b"[")
        for item in items:
            if not first:
                self.put(b",")
            first = False
            self.value(item, depth)
        return self.put(b"]")

    cdef int mapping(self, dict members, int depth) except -1:
        cdef bint first = True
        cdef list keys = list(members)
        self.enter(depth)
        for key in keys:
            if not isinstance(key, str):
                raise PacketError(f"keys must be strings, not {type(key).__name__}")
        keys.sort()
        self.put(b"{")
        for key in keys:
            if not first:
                self.put(b",")
            first = False
            self.string(key)
            self.put(b":")
            self.value(members[key], depth)
        return self.put(b"}")

    cdef inline int field(self, const char *prefix, object item) except -1:
        self.put(prefix)
        return self.value(item, 2)

    cdef bytes finish(self):
        self.check_size(self.used)
        return PyBytes_FromStringAndSize(self.start, self.used)


cdef inline bint is_plain(const char *text) noexcept:
    """Whether eight Latin-1 characters can be copied as they are."""
    cdef const unsigned char *raw = <const unsigned char *> text
    return not (
        ESCAPES[raw[0]] | ESCAPES[raw[1]] | ESCAPES[raw[2]] | ESCAPES[raw[3]]
        | ESCAPES[raw[4]] | ESCAPES[raw[5]] | ESCAPES[raw[6]] | ESCAPES[raw[7]]
    )


cdef inline char *escape(char *out, unsigned int code) noexcept:
    out[0], out[1] = c"\\", c"u"
    out[2], out[3], out[4], out[5] = HEX[code >> 12], HEX[code >> 8 & 15], HEX[code >> 4 & 15], HEX[code & 15]
    return out + 6


cdef Writer new_writer(int max_depth, Py_ssize_t max_bytes):
    cdef Writer writer = Writer.__new__(Writer)
    writer.max_depth = min(max_depth, DEPTH_CEILING)
    writer.max_bytes = max_bytes
    return writer


def dumps(value, int max_depth, Py_ssize_t max_bytes):
    """The canonical text of any JSON value."""
    cdef Writer writer = new_writer(max_depth, max_bytes)
    writer.value(value, 0)
    return writer.finish()


def payload(header, body, int max_depth, Py_ssize_t max_bytes):
    """The canonical text of a packet's header and body, read straight from their attributes."""
    cdef Writer writer = new_writer(max_depth, max_bytes)
    writer.field(b'{"body":{"data":', body.data)
    writer.field(b',"encoding":', body.encoding)
    writer.field(b',"message":', body.message)
    writer.field(b',"mime_type":', body.mime_type)
    writer.field(b',"schema":', body.schema)
    writer.put(b"}")
    return finish_with(writer, header)


def with_header(bytes body not None, header):
    """A payload, from its text up to the end of its body."""
    cdef Writer writer = new_writer(0, PY_SSIZE_T_MAX)
    writer.reserve(len(body) + 512)
    writer.used = len(body)
    memcpy(writer.start, <const char *> body, writer.used)
    return finish_with(writer, header)


cdef bytes finish_with(Writer writer, header):
    writer.field(b',"header":{"correlation_id":', header.correlation_id)
    writer.field(b',"destination_id":', header.destination_id)
    writer.field(b',"intent":', header.intent)
    writer.field(b',"origin_id":', header.origin_id)
    writer.field(b',"packet_id":', header.packet_id)
    writer.field(b',"priority":', header.priority)
    writer.field(b',"timestamp":', header.timestamp)
    writer.field(b',"version":', header.version)
    writer.put(b"}}")
    return writer.finish()


def join(bytes payload not None, value, key_id, algorithm):
    """A packet's file: a canonical payload, with the signature added as its last member."""
    cdef Writer writer = new_writer(0, PY_SSIZE_T_MAX)
    writer.reserve(len(payload) + 256)
    writer.used = max(len(payload) - 1, 0)
    memcpy(writer.start, <const char *> payload, writer.used)
    writer.field(b',"signature":{"value":', value)
    writer.field(b',"algorithm":', algorithm)
    writer.field(b',"key_id":', key_id)
    writer.put(b',"verified":null}}')
    return writer.finish()
