"""Sleeps until a watched directory gains a file. bus/watcher.py owns the descriptors.

Every packet makes dot files on its way, and their events outnumber the rest. They are dropped here, so
that they never run a turn of the caller's loop.
"""

from cpython.exc cimport PyErr_CheckSignals
from libc.errno cimport EAGAIN, EINTR, errno
from libc.math cimport ceil, isnan
from libc.stdint cimport uint32_t
from libc.string cimport memcpy
from posix.time cimport CLOCK_MONOTONIC, clock_gettime, timespec
from posix.unistd cimport read

cimport cython

import os


cdef extern from "Python.h":
    str PyUnicode_DecodeFSDefaultAndSize(const char *text, Py_ssize_t size)

cdef extern from "<string.h>":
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

cdef double LONGEST_WAIT = 3600


cdef double now() noexcept:
    cdef timespec moment
    clock_gettime(CLOCK_MONOTONIC, &moment)
    return moment.tv_sec + moment.tv_nsec / 1e9


@cython.final
@cython.auto_pickle(False)
cdef class Events:
    """What an inotify descriptor reports, if there is one. A byte on `bell` ends a wait. Neither may block.

    Events are read under the GIL into one list, so they keep their order whichever thread reads them.
    """

    cdef int inotify, bell
    cdef dict keys
    cdef list found

    def __cinit__(self, inotify, int bell, dict keys not None):
        self.inotify = -1 if inotify is None else inotify  # poll passes over a negative descriptor
        self.bell, self.keys, self.found = bell, keys, []

    def wait(self, double timeout):
        """Returns when there is something to `take`, on the bell, or when the time is up."""
        cdef pollfd watched[2]
        cdef char rung[4096]
        cdef int ready, code
        cdef double left = min(max(timeout, 0), LONGEST_WAIT)
        cdef double deadline = now() + left
        if isnan(timeout):
            raise ValueError("a timeout must be a number of seconds, not NaN")
        while not self.found and left >= 0:
            PyErr_CheckSignals()
            watched[0], watched[1] = pollfd(self.inotify, POLLIN, 0), pollfd(self.bell, POLLIN, 0)
            with nogil:
                ready = poll(watched, 2, <int> ceil(left * 1000))
                code = errno
            if ready < 0 and code != EINTR:
                raise OSError(code, os.strerror(code))
            if watched[1].revents:
                read(self.bell, rung, sizeof(rung))
                return
            if watched[0].revents:
                self.collect()
            left = deadline - now()

    def take(self):
        """The events so far, as (keys[watch], name), less dot files.

        The name is empty where the watch has ended. After an overflow, every key comes with an empty name.
        """
        self.collect()
        found, self.found = self.found, []
        return found

    def end(self):
        """Call it before closing the descriptors, whose numbers will be used again."""
        self.inotify = self.bell = -1

    cdef int collect(self) except -1:
        cdef char buffer[16384]
        cdef Py_ssize_t size
        while self.inotify >= 0:
            size = read(self.inotify, buffer, sizeof(buffer))
            if size < 0 and errno == EAGAIN:
                break
            if size < 0:
                raise OSError(errno, os.strerror(errno))
            self.decode(buffer, size)
            if size < <Py_ssize_t> sizeof(buffer) - 512:  # there was room for another, so there is none
                break
        return 0

    cdef int decode(self, const char *buffer, Py_ssize_t size) except -1:
        cdef Event event
        cdef const char *name
        cdef Py_ssize_t offset = 0
        while offset < size:
            memcpy(&event, buffer + offset, sizeof(Event))
            name = buffer + offset + sizeof(Event)
            offset += sizeof(Event) + event.size
            if event.watch == -1:
                self.found.extend([(key, "") for key in self.keys.values()])
            elif (event.size == 0 or name[0] != c".") and event.watch in self.keys:
                text = PyUnicode_DecodeFSDefaultAndSize(name, strnlen(name, event.size))
                self.found.append((self.keys[event.watch], text))
        return 0
