"""Fills a record from a parsed JSON object, checking each field, without running its __init__."""

cimport cython

from cns_bridge.errors import PacketError


@cython.final
@cython.auto_pickle(False)
cdef class Shape:
    """The fields of one record class. Each is (name, type, convert, default).

    A missing or null field takes `default()`, and is required if `default` is None. `convert`, if not
    None, maps a value of the right type to the stored one, or raises PacketError.
    """

    cdef object cls, allocate
    cdef str part
    cdef tuple fields

    def __cinit__(self, cls, str part not None, tuple fields not None):
        self.cls, self.allocate, self.part, self.fields = cls, cls.__new__, part, fields

    def build(self, members):
        """A record from `members`. Unknown keys are dropped."""
        cdef tuple field
        if not isinstance(members, dict):
            raise PacketError(f"{self.part} must be an object, not {describe(members)}")
        record = self.allocate(self.cls)
        for field in self.fields:
            name, kind, convert, default = field
            value = (<dict> members).get(name)
            if value is None:
                if default is None:
                    raise PacketError(f"{self.part}.{name} is missing")
                value = default()
            elif type(value) is not kind and not isinstance(value, kind):
                raise self.wrong_type(name, kind, value)
            elif convert is not None:
                value = convert(value)
            setattr(record, name, value)
        return record

    def check(self, record):
        """Raises PacketError unless every field of `record` would be read back."""
        cdef tuple field
        for field in self.fields:
            name, kind, convert, default = field
            value = getattr(record, name)
            if value is None and default is not None:
                continue
            if not isinstance(value, kind):
                raise self.wrong_type(name, kind, value)
            if convert is not None:
                convert(value)

    cdef wrong_type(self, name, kind, value):
        return PacketError(f"{self.part}.{name} must be {describe(kind())}, not {describe(value)}")


cdef str describe(value):
    if value is None:
        return "null"
    names = {str: "text", dict: "an object", list: "a list", bool: "true or false", int: "a number", float: "a number"}
    return names.get(type(value)) or type(value).__name__
