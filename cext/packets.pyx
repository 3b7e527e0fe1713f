"""Composes, sends, takes and reads a plain packet (see plain.pyx), each in one call.

Such a Packet holds only its text, and each of its three parts is built when it is first read. While none has
been read or assigned, nothing can have changed, so the text is still its file.

Each call gives None, having changed nothing, for whatever is not the ordinary case. Its caller then takes the
Python path, which states the rules and words the errors.
"""

cimport cython

from cns_bridge._native.canonical import join, payload
from cns_bridge._native.parser import loads
from cns_bridge._native.plain import MOST_BYTES, scan
from cns_bridge._native.reaper import remove
from cns_bridge._native.stamps import Stem, now_iso, temporary_name
from cns_bridge.errors import HomeError, PacketError


cdef extern from "Python.h":
    dict PyObject_GenericGetDict(object instance, void *context)


cpdef text_of(packet):
    """A Packet's text, if that is still all that it holds."""
    cdef dict held = PyObject_GenericGetDict(packet, NULL)
    return held.get("_text") if len(held) == 1 else None


def parts_of(packet):
    """A Packet's __dict__, as if it had been made by its class."""
    cdef dict held = PyObject_GenericGetDict(packet, NULL)
    if "_text" in held:
        parts = {"header": packet.header, "body": packet.body, "signature": packet.signature}
        held.pop("_text", None)
        parts.update(held)
        if list(held) != list(parts):
            held.clear()
            held.update(parts)
    return held


cdef inline bint fits(text, limits) except -1:
    return text.depth <= limits.max_nesting and len(<bytes> text.data) <= limits.max_packet_bytes


@cython.final
@cython.internal
@cython.auto_pickle(False)
cdef class Draft:
    """Stands for both the header and the body while they are written."""

    cdef readonly object data, encoding, message, mime_type, schema
    cdef readonly object correlation_id, destination_id, intent, origin_id, packet_id, priority, timestamp, version


@cython.final
@cython.internal
@cython.auto_pickle(False)
cdef class Part:
    """A descriptor that steps aside once the instance has the attribute."""

    cdef Form form
    cdef str name

    def __get__(self, packet, owner):
        cdef dict held = {} if packet is None else PyObject_GenericGetDict(packet, NULL)
        text = held.get("_text")
        if text is None:
            raise AttributeError(self.name)
        return held.setdefault(self.name, self.form.build(self.name, text))


@cython.final
@cython.auto_pickle(False)
cdef class Form:
    """`classes` are Packet, Header, Body and Signature. The dicts give the enums' members by their values."""

    cdef object packet, header, body, signature, key_for
    cdef dict intents, priorities

    def __cinit__(self, tuple classes not None, dict intents not None, dict priorities not None, key_for):
        cdef Part part
        self.packet, self.header, self.body, self.signature = classes
        self.intents, self.priorities, self.key_for = intents, priorities, key_for
        for name in ("header", "body", "signature"):
            part = Part()
            part.form, part.name = self, name
            setattr(self.packet, name, part)

    cdef build(self, str name, text):
        if name == "body":
            members, part = loads((<bytes> text.data)[8 : text.body_end], 256), object.__new__(self.body)
            part.data = members["data"] if text.given is None else text.given
            part.message, part.mime_type = members["message"], members["mime_type"]
            part.encoding, part.schema = members["encoding"], members["schema"]
            return part
        timestamp, version, key_id = text.rest()
        if name == "signature":
            return self.signature(text.signature, "HMAC-SHA256", key_id, text.verified)
        part = object.__new__(self.header)
        part.origin_id, part.packet_id = text.origin, text.packet_id
        part.intent, part.priority = self.intents[text.intent], self.priorities[text.priority]
        part.destination_id, part.timestamp, part.version = text.destination, timestamp, version
        part.correlation_id = text.correlation
        return part

    cdef wrap(self, text):
        if text is None or text.intent not in self.intents or text.priority not in self.priorities:
            return None
        packet = object.__new__(self.packet)
        packet._text = text
        return packet

    cdef bint verifies(self, text, secret) except -1:
        if not self.key_for(secret).verify(text.payload, text.signature):
            return False
        text.verified = True
        return True

    def read(self, data, secret, limits):
        """As `Packet.from_bytes`."""
        text = scan(data) if type(data) is bytes else None
        if text is None or not fits(text, limits) or not (secret is None or self.verifies(text, secret)):
            return None
        return self.wrap(text)

    def compose(self, origin, packet_id, intent, priority, destination, correlation, data, message, schema, secret):
        """A packet that is signed under its origin's name."""
        cdef Draft draft = Draft.__new__(Draft)
        draft.origin_id, draft.packet_id, draft.intent, draft.priority = origin, packet_id, intent, priority
        draft.destination_id, draft.correlation_id = destination, correlation
        draft.timestamp, draft.version = now_iso(), "1.0"
        draft.data, draft.message, draft.schema = data, message, schema
        draft.mime_type, draft.encoding = "application/json", "utf-8"
        try:
            signed = payload(draft, draft, 256, MOST_BYTES)
            text = scan(join(signed, self.key_for(secret).sign(signed), origin, "HMAC-SHA256"))
        except PacketError:
            return None
        if text is not None:
            text.verified, text.given = True, data
        return self.wrap(text)

    def send(self, packet, place, limits, bint flushes, stamp):
        """As `Outbox.put`. `stamp(folder)` gives the name's."""
        text = text_of(packet)
        if text is None or not fits(text, limits):
            return None
        temporary, folder = temporary_name(), place.open()
        try:
            folder.create(temporary, text.data, flush=flushes)
            name = Stem.new(text.priority, stamp(folder), text.origin, text.correlation).file
            try:
                folder.rename(temporary, name)
            except OSError as error:
                folder.discard(temporary)
                if isinstance(error, PermissionError):
                    return None
                raise
            if flushes:
                folder.flush()
        finally:
            folder.close()
        return name

    def take(self, folder, str name, str claimed, policy, limits, accept):
        """As `Taker.take`: reads and verifies the file, and renames it to `claimed`, or with None removes it."""
        try:
            data = folder.read(name, limits)[0]
            text = scan(data)
            packet = self.wrap(text)
            if packet is None or not fits(text, limits) or not policy.wants(packet.header):
                return None
            secrets = policy.secrets(packet.header)
            if secrets is not None:
                for secret in secrets:
                    if self.verifies(text, secret):
                        break
                else:
                    return None
            if accept is not None and not accept(packet):
                return None
            if claimed is not None:
                folder.rename(name, claimed)
            elif not remove(folder, name):
                return None
        except (OSError, PacketError, HomeError):
            return None
        return packet
