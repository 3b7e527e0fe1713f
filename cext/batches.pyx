"""Reads, signs and writes the files of a batch as it is told. It knows no rule of routing.

Code that runs between two system calls finds the processor's caches cold, which slows it.
So a batch's system calls are made here, in runs, and the rules run between those runs, with none.
"""

from cns_bridge._native.canonical import join
from cns_bridge._native.plain import scan
from cns_bridge.errors import PacketError


def read(taken, Py_ssize_t most, limits):
    """Reads up to `most` (outbox, entry) pairs, and gives each with its Text and its status.

    It stops after the first that cannot be read or is not plain, which has None for both.
    """
    cdef list files = []
    last = folder = None
    for outbox, entry in taken:
        try:
            if outbox is not last:
                folder, last = outbox.folder(), outbox
            data, status = folder.read(entry.name, limits)
            text = scan(data)
        except (OSError, PacketError):
            text = None
        if text is None or text.depth > limits.max_nesting:
            files.append((outbox, entry, None, None))
            break
        files.append((outbox, entry, text, status))
        if len(files) >= most:
            break
    return files


def fill(bytes body not None, Py_ssize_t gap, bytes envelope not None):
    """An outline (see `Text.outline`) with an envelope in its gap."""
    if not envelope:
        return body
    if not 0 < gap < len(body):
        raise ValueError("the gap lies outside the body")
    if body[gap - 1] != c"{":
        return b"".join((body[:gap], b',"cns/v1":', envelope, body[gap:]))
    return b"".join((body[:gap], b'"cns/v1":', envelope, b"" if body[gap] == c"}" else b",", body[gap:]))


def seal(bytes payload not None, str addressed not None, str recipient not None, key):
    """The recipient's copy of a canonical payload: addressed to it, and signed with its key."""
    if addressed != recipient:  # the header comes last, and a quote inside a string is escaped
        before, _, after = payload.rpartition(f'"destination_id":"{addressed}"'.encode())
        payload = b"".join((before, f'"destination_id":"{recipient}"'.encode(), after))
    return join(payload, key.sign(payload), recipient, "HMAC-SHA256")


def contents(list copies not None, str before not None, str after not None):
    """Yields the name and the content of each (stem, maker) pair. Small ones are made together."""
    cdef list made = []
    cdef Py_ssize_t size = 0
    for stem, make in copies:
        data = make()
        made.append((before + stem + after, data))
        size += len(data)
        if size >= 1 << 18:
            yield from made
            made, size = [], 0
    yield from made


def publish(folder, list stems not None, str before not None, str after not None):
    """Renames each file to its stem's own name, in order."""
    for stem in stems:
        folder.rename(before + stem + after, stem.file)
