"""Shares one inotify instance among a process's watchers, with no thread of its own. See bus/fs/watcher.py.

Of the watchers that sleep, the first polls the instance and the rest poll only their bells. Whoever reads
the instance deals its events out, and rings for those who got some. All state changes under the GIL, so
events keep their order whichever thread reads them.

Dot files are dropped here. The kernel cannot filter by name, so a temporary file would still end a poll
when it is closed. A folder that makes many is therefore hushed: watched for renames alone, until it falls
quiet. Its watchers are told to scan at both changes, for any file that raised no event.
"""

from cpython.exc cimport PyErr_CheckSignals
from libc.errno cimport EAGAIN, EINTR, errno
from libc.math cimport ceil, isnan
from libc.stdint cimport uint32_t
from libc.string cimport memcpy
from posix.time cimport CLOCK_MONOTONIC, clock_gettime, timespec
from posix.unistd cimport close, getpid, read, write

cimport cython

import os


cdef extern from "Python.h":
    str PyUnicode_DecodeFSDefaultAndSize(const char *text, Py_ssize_t size)

cdef extern from "platform.h":
    int cns_inotify()
    int cns_watch(int fd, const char *path, uint32_t mask)
    int cns_unwatch(int fd, int watch)
    size_t strnlen(const char *text, size_t most)

cdef extern from "<poll.h>" nogil:
    enum: POLLIN
    cdef struct pollfd:
        int fd
        short events, revents
    int poll(pollfd *watched, unsigned int count, int milliseconds)

cdef struct Event:  # the head of inotify's record, which a padded name follows
    int watch
    uint32_t mask, cookie, size

cdef enum:
    WRITTEN = 0x08
    MOVED_IN = 0x80
    REMOVED = 0x200
    ENDED = 0x8000
    ADD_TO_MASK = 0x20000000
    MOST_UNREAD = 16384  # as in the kernel's own queue
    HUSH_AFTER = 16  # temporary files in a row

cdef double LONGEST_WAIT = 3600
cdef double QUIET_AFTER = 0.25


cdef double now() noexcept:
    cdef timespec moment
    clock_gettime(CLOCK_MONOTONIC, &moment)
    return moment.tv_sec + moment.tv_nsec / 1e9


cdef int fail(int code) except -1:
    raise OSError(code, os.strerror(code))


@cython.final
@cython.internal
@cython.auto_pickle(False)
cdef class Watch:
    """One folder. `routes` maps each Events to its key and mask, and is replaced, never changed."""

    cdef int number, temporaries
    cdef uint32_t mask
    cdef bint may_hush
    cdef double last_event
    cdef bytes path
    cdef dict routes


@cython.final
@cython.auto_pickle(False)
cdef class Inotify:
    """An instance, closed when it is dropped. Raises OSError if there is none to be had."""

    cdef readonly int fd
    cdef int owner
    cdef dict watches, hushed, sleepers  # the last two are ordered sets
    cdef object __weakref__

    def __cinit__(self):
        self.watches, self.hushed, self.sleepers, self.owner = {}, {}, {}, getpid()
        self.fd = cns_inotify()
        if self.fd < 0:
            fail(errno)

    def __dealloc__(self):
        if self.fd >= 0:
            close(self.fd)

    def disown(self):
        """In a forked child, leaves the instance and its events to the parent."""
        if self.fd >= 0:
            close(self.fd)
        self.fd = -1

    def deal(self):
        """Hands the events so far to their watchers."""
        self.collect(None)

    cdef Events poller(self):
        for sleeper in self.sleepers:
            return sleeper
        return None

    cdef int collect(self, Events reader) except -1:
        cdef char buffer[16384]
        cdef Py_ssize_t size
        while self.fd >= 0:
            size = read(self.fd, buffer, sizeof(buffer))
            if size < 0 and errno == EAGAIN:
                break
            if size < 0:
                fail(errno)
            self.decode(buffer, size, reader)
            if size < <Py_ssize_t> sizeof(buffer) - 512:  # there was room for another, so there is none
                break
        return 0

    cdef int decode(self, const char *buffer, Py_ssize_t size, Events reader) except -1:
        cdef Event event
        cdef Watch watch
        cdef const char *name
        cdef Py_ssize_t offset = 0
        cdef double moment = now()
        while offset < size:
            memcpy(&event, buffer + offset, sizeof(Event))
            name = buffer + offset + sizeof(Event)
            offset += sizeof(Event) + event.size
            if event.watch == -1:
                for watch in list(self.watches.values()):
                    self.tell(watch, 0, "", reader)
                continue
            watch = self.watches.get(event.watch)
            if watch is None:
                continue
            if moment - watch.last_event > QUIET_AFTER:
                watch.temporaries = 0
            watch.last_event = moment
            if event.size == 0:
                self.tell(watch, 0, "", reader)
                if event.mask & ENDED:
                    self.forget(watch)
            elif name[0] != c".":
                if event.mask & WRITTEN:
                    watch.temporaries = 0
                text = PyUnicode_DecodeFSDefaultAndSize(name, strnlen(name, event.size))
                self.tell(watch, event.mask, text, reader)
            elif event.mask & WRITTEN and watch.may_hush:
                watch.temporaries += 1
                if watch.temporaries == HUSH_AFTER:
                    self.hushed[watch] = None
                    self.ask_for(watch, watch.mask & ~WRITTEN, reader)
        return 0

    cdef int tell(self, Watch watch, uint32_t mask, str name, Events reader) except -1:
        cdef Events events
        for events, (key, wanted) in watch.routes.items():
            if not mask or mask & <uint32_t> wanted:
                events.receive(key, name, events is not reader)
        return 0

    cdef int ask_for(self, Watch watch, uint32_t mask, Events reader) except -1:
        """A mask is changed by path, and the path may lead to another folder by now.

        The kernel clears the old mask before it sets the new one, and a file that comes then raises no event.
        """
        cdef int number = cns_watch(self.fd, watch.path, mask)
        if number >= 0 and number != watch.number:
            if number in self.watches:
                cns_watch(self.fd, watch.path, (<Watch> self.watches[number]).mask)
            else:
                cns_unwatch(self.fd, number)
        return self.tell(watch, 0, "", reader)

    cdef int unhush_quiet(self, Events reader) except -1:
        cdef Watch watch
        cdef double since = now() - QUIET_AFTER
        for watch in list(self.hushed):
            if watch.last_event <= since:
                self.hushed.pop(watch, None)
                self.ask_for(watch, watch.mask, reader)
        return 0

    cdef int forget(self, Watch watch) except -1:
        self.watches.pop(watch.number, None)
        self.hushed.pop(watch, None)
        for events in watch.routes:
            (<Events> events).watches.pop(watch, None)
        return 0


@cython.final
@cython.auto_pickle(False)
cdef class Events:
    """One watcher's share of `inotify`, if there is one. The bell is a pipe, and neither end may block."""

    cdef readonly Inotify inotify
    cdef int bell, rope
    cdef bint woken, rung, sleeping, attended, overflowed
    cdef bint has_collected  # in the last `wait`, so `take` need not read again
    cdef dict watches  # Watch -> key
    cdef list found

    def __cinit__(self, Inotify inotify, int bell, int rope):
        self.inotify, self.bell, self.rope, self.watches, self.found = inotify, bell, rope, {}, []

    def add(self, bytes path not None, key, *, bint removals=False, bint may_hush=False):
        """Watches a folder, or raises OSError."""
        cdef uint32_t mask = MOVED_IN | WRITTEN | (REMOVED if removals else 0)
        cdef Watch watch = Watch()  # first: making it may run the finaliser of the folder's last watcher
        watch.routes, watch.path, watch.may_hush = {}, path, may_hush
        watch.number = cns_watch(self.inotify.fd if self.inotify else -1, path, mask & ~WRITTEN | ADD_TO_MASK)
        if watch.number < 0:
            fail(errno)
        watch = self.inotify.watches.setdefault(watch.number, watch)
        if watch not in self.inotify.hushed:  # a scan may watch its folder again, and must not undo that
            cns_watch(self.inotify.fd, path, WRITTEN | ADD_TO_MASK)
            watch.temporaries = 0
        watch.mask |= mask
        watch.routes = {**watch.routes, self: (key, mask)}
        self.watches[watch] = key

    def remove(self, key):
        for watch, known in list(self.watches.items()):
            if known == key:
                self.leave(watch)

    def wait(self, double timeout, int also=-1):
        """Returns when there is something to `take`, on `wake`, when `also` is readable, or at the timeout."""
        cdef Inotify inotify = self.inotify
        cdef bint was_polling
        if isnan(timeout):
            raise ValueError("a timeout must be a number of seconds, not NaN")
        if self.found:
            return
        self.sleeping = True
        if inotify is not None:
            inotify.sleepers[self] = None
        try:
            self.sleep(inotify, min(max(timeout, 0), LONGEST_WAIT), also)
        finally:
            self.sleeping = False
            if inotify is not None:
                was_polling = inotify.poller() is self
                inotify.sleepers.pop(self, None)
                if was_polling and inotify.sleepers:
                    inotify.poller().ring()

    def take(self):
        """The events so far, as (key, name), less dot files. An empty name means that some were lost."""
        cdef Inotify inotify = self.inotify
        if self.has_collected:
            self.has_collected = False
        elif inotify is not None:
            inotify.collect(self)
            if inotify.hushed:
                inotify.unhush_quiet(self)
        if self.rung and not self.sleeping:
            self.silence()
        found, self.found, self.overflowed = self.found, [], False
        return found

    def wake(self):
        """Ends the present or the next `wait`."""
        self.woken = True
        self.ring()

    def attend(self):
        """From now on the bell rings even outside `wait`, for an event loop."""
        self.attended = True
        if self.found:
            self.ring()

    def end(self):
        """Call it before closing the bell, whose numbers will be used again."""
        for watch in list(self.watches):
            self.leave(watch)
        self.inotify, self.bell, self.rope, self.woken = None, -1, -1, self.sleeping

    cdef int sleep(self, Inotify inotify, double left, int also) except -1:
        cdef pollfd watched[2]
        cdef int ready, code, source
        cdef double deadline = now() + left
        while not self.found and left >= 0:
            PyErr_CheckSignals()
            if self.woken:
                break
            source = inotify.fd if inotify is not None and inotify.poller() is self else also
            if inotify is not None and source >= 0 and inotify.hushed:
                left = min(left, QUIET_AFTER)
            watched[0], watched[1] = pollfd(source, POLLIN, 0), pollfd(self.bell, POLLIN, 0)
            with nogil:  # poll passes over a negative descriptor
                ready = poll(watched, 2, <int> ceil(left * 1000))
                code = errno
            if ready < 0 and code != EINTR:
                fail(code)
            if watched[1].revents:
                self.silence()
            if inotify is not None and source >= 0:
                if watched[0].revents:
                    inotify.collect(self)
                    self.has_collected = bool(self.found)
                if inotify.hushed:
                    inotify.unhush_quiet(self)
            elif watched[0].revents:
                break
            left = deadline - now()
        self.woken = False
        return 0

    cdef int receive(self, key, str name, bint from_another) except -1:
        if from_another and (self.sleeping or self.attended):
            self.ring()
        if len(self.found) >= MOST_UNREAD and from_another and not self.overflowed:
            self.found, self.overflowed = [(known, "") for known in list(self.watches.values())], True
        if not self.overflowed:
            self.found.append((key, name))
        return 0

    cdef int leave(self, Watch watch) except -1:
        self.watches.pop(watch, None)
        routes = dict(watch.routes)
        routes.pop(self, None)
        watch.routes = routes
        if not routes:
            self.inotify.forget(watch)
            if self.inotify.owner == getpid():  # a forked child drops watchers before it can `disown`
                cns_unwatch(self.inotify.fd, watch.number)
        return 0

    cdef void ring(self) noexcept:
        if not self.rung:
            self.rung = write(self.rope, <const char *> b".", 1) == 1

    cdef void silence(self) noexcept:
        cdef char heard[64]
        self.rung = read(self.bell, heard, sizeof(heard)) == sizeof(heard)
