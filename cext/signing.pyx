"""HMAC-SHA256 (RFC 2104) on hashlib states that are keyed once and copied for each message."""

from cpython.unicode cimport PyUnicode_DecodeASCII

cimport cython

from hashlib import sha256
from hmac import compare_digest

cdef const char *BASE64 = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"


@cython.final
@cython.auto_pickle(False)
cdef class Key:
    """A secret, ready to sign and verify. Safe to share between threads."""

    cdef object copy_inner, copy_outer
    cdef readonly str secret

    def __cinit__(self, str secret not None):
        raw = secret.encode("utf-8")
        block = (sha256(raw).digest() if len(raw) > 64 else raw).ljust(64, b"\0")
        self.secret = secret
        self.copy_inner = sha256(bytes([byte ^ 0x36 for byte in block])).copy
        self.copy_outer = sha256(bytes([byte ^ 0x5C for byte in block])).copy

    cpdef bytes digest(self, bytes text):
        """The 32 bytes of the MAC."""
        inner = self.copy_inner()
        inner.update(text)
        outer = self.copy_outer()
        outer.update(inner.digest())
        return outer.digest()

    cpdef str sign(self, bytes text):
        """The MAC in base64."""
        cdef bytes digest = self.digest(text)
        cdef const unsigned char *raw = digest
        cdef char out[44]
        cdef unsigned int group, index
        for index in range(11):  # the 33rd byte is the NUL that ends a bytes object
            group = raw[3 * index] << 16 | raw[3 * index + 1] << 8 | raw[3 * index + 2]
            out[4 * index] = BASE64[group >> 18]
            out[4 * index + 1] = BASE64[group >> 12 & 63]
            out[4 * index + 2] = BASE64[group >> 6 & 63]
            out[4 * index + 3] = BASE64[group & 63]
        out[43] = c"="
        return PyUnicode_DecodeASCII(out, 44, NULL)

    def verify(self, bytes text, str signature not None):
        """Whether `signature` is the base64 MAC of `text`, compared in constant time."""
        return signature.isascii() and compare_digest(self.sign(text), signature)
