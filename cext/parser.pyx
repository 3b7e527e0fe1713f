"""Strict JSON from UTF-8 bytes, with the same values as json.loads.

It exists for what the standard parser cannot do in one pass: stop at a depth, and refuse every
non-finite number, 1e999 included. The faster third-party parsers refuse lone surrogates or round large
integers, and signed packets hold both.

Every scan relies on the NUL that ends a bytes object: no token accepts one, so none runs past the end.
"""

from cpython.unicode cimport PyUnicode_DecodeUTF8
from libc.math cimport isfinite
from libc.string cimport memcmp, strncmp

cimport cython

from json import JSONDecodeError
from json.decoder import scanstring

from cns_bridge.errors import LimitError, MalformedError, PacketError


cdef extern from "Python.h":
    double PyOS_string_to_double(const char *text, char **end, void *overflow) except? -1.0
    const char *PyUnicode_AsUTF8AndSize(object text, Py_ssize_t *size) except NULL

cdef int DEPTH_CEILING = 256
# Packets repeat the same short keys. A cached str needs no allocation and already knows its hash.
cdef list KEYS = [""] * 1024
cdef bint ENDS_RUN[256]
cdef int _code
for _code in range(256):
    ENDS_RUN[_code] = _code < 0x20 or _code == c'"' or _code == c"\\"


cdef inline bint is_digit(unsigned char byte) noexcept:
    return c"0" <= byte <= c"9"


@cython.final
@cython.internal
@cython.freelist(4)
cdef class Parser:
    cdef bytes data
    cdef const unsigned char *start
    cdef const unsigned char *end
    cdef const unsigned char *at
    cdef int max_depth

    cdef int fail(self, str reason) except -1:
        if self.at >= self.end:
            reason = "the text ends too early"
        read = self.data[: self.at - self.start].decode("utf-8", "replace")
        raise MalformedError(reason, read, len(read))

    cdef int refuse_non_finite(self) except -1:
        """Not a MalformedError: more writing would not mend it."""
        read = self.data[: self.at - self.start].decode("utf-8", "replace")
        place = MalformedError("", read, len(read))
        raise PacketError(f"JSON cannot hold the non-finite number that ends at line {place.lineno}, column {place.colno}")

    cdef inline unsigned char peek(self) noexcept:
        while self.at[0] == c" " or self.at[0] == c"\n" or self.at[0] == c"\r" or self.at[0] == c"\t":
            self.at += 1
        return self.at[0]

    cdef inline bint take(self, unsigned char byte) noexcept:
        if self.peek() != byte:
            return False
        self.at += 1
        return True

    cdef bint word(self, const char *text, int size) noexcept:
        if strncmp(<const char *> self.at, text, size) != 0:
            return False
        self.at += size
        return True

    cdef object value(self, int depth):
        cdef unsigned char byte = self.peek()
        if byte == c'"':
            return self.string()
        if byte == c"{" or byte == c"[":
            if depth >= self.max_depth:
                raise LimitError("max_nesting", self.max_depth, "the data is nested too deeply")
            self.at += 1
            return self.mapping(depth + 1) if byte == c"{" else self.sequence(depth + 1)
        if self.word(b"null", 4):
            return None
        if self.word(b"true", 4):
            return True
        if self.word(b"false", 5):
            return False
        if self.word(b"NaN", 3) or self.word(b"Infinity", 8) or self.word(b"-Infinity", 9):
            self.refuse_non_finite()
        return self.number()

    cdef object mapping(self, int depth):
        cdef dict members = {}
        if self.take(c"}"):
            return members
        while True:
            if self.peek() != c'"':
                self.fail("expected a key in double quotes")
            key = self.key()
            if not self.take(c":"):
                self.fail("expected ':'")
            members[key] = self.value(depth)
            if self.take(c"}"):
                return members
            if not self.take(c","):
                self.fail("expected ',' or '}'")

    cdef object sequence(self, int depth):
        cdef list items = []
        if self.take(c"]"):
            return items
        while True:
            items.append(self.value(depth))
            if self.take(c"]"):
                return items
            if not self.take(c","):
                self.fail("expected ',' or ']'")

    cdef object key(self):
        cdef const unsigned char *first = self.at + 1
        cdef const char *known
        cdef Py_ssize_t size = 0, known_size
        cdef unsigned int slot = 0
        while size < 32 and first[size] < 0x80 and not ENDS_RUN[first[size]]:
            slot = slot * 31 + first[size]
            size += 1
        if first[size] != c'"':
            return self.string()
        slot &= 1023
        cached = KEYS[slot]
        known = PyUnicode_AsUTF8AndSize(cached, &known_size)
        if known_size == size and memcmp(known, first, size) == 0:
            self.at = first + size + 1
        else:
            cached = KEYS[slot] = self.string()
        return cached

    cdef object string(self):
        cdef const unsigned char *first = self.at + 1
        cdef const unsigned char *at = first
        cdef bint escaped = False
        while True:
            while not ENDS_RUN[at[0]]:
                at += 1
            if at[0] == c'"':
                break
            if at[0] != c"\\" or at + 1 >= self.end:
                self.at = at
                self.fail("a string is not closed, or holds a control character")
            escaped = True
            at += 2
        try:
            # An escaped string keeps its closing quote, which scanstring looks for.
            text = PyUnicode_DecodeUTF8(<char *> first, at - first + escaped, "surrogatepass")
            if escaped:
                text = scanstring(text, 0)[0]
        except UnicodeDecodeError:
            self.fail("a string is not valid UTF-8")
        except JSONDecodeError:
            self.fail("a string holds an invalid escape")
        self.at = at + 1
        return text

    cdef int digits(self) except -1:
        if not is_digit(self.at[0]):
            self.fail("expected a value")
        while is_digit(self.at[0]):
            self.at += 1
        return 0

    cdef object number(self):
        cdef const unsigned char *first = self.at
        cdef const unsigned char *digit = first + (first[0] == c"-")
        cdef bint whole = True
        cdef long long total = 0
        cdef double real
        cdef char *end
        self.at = digit
        if not self.word(b"0", 1):
            self.digits()
        if self.word(b".", 1):
            whole = False
            self.digits()
        if self.at[0] == c"e" or self.at[0] == c"E":
            whole = False
            self.at += 2 if self.at[1] == c"+" or self.at[1] == c"-" else 1
            self.digits()
        if not whole:
            real = PyOS_string_to_double(<const char *> first, &end, NULL)
            if not isfinite(real):
                self.refuse_non_finite()
            return real
        if self.at - digit > 18:
            try:
                return int(first[: self.at - first])
            except ValueError as error:
                raise PacketError(f"an integer is too long: {error}") from None
        while digit < self.at:
            total = total * 10 + (digit[0] - 48)
            digit += 1
        return -total if first[0] == c"-" else total


def loads(bytes data not None, int max_depth):
    """The one JSON value in `data`. Raises MalformedError, with line and column, if it is not JSON."""
    cdef Parser parser = Parser.__new__(Parser)
    parser.data = data
    parser.start = parser.at = data
    parser.end = parser.start + len(data)
    parser.max_depth = min(max_depth, DEPTH_CEILING)
    value = parser.value(0)
    parser.peek()
    if parser.at != parser.end:
        parser.fail("there is more text after the value")
    return value
