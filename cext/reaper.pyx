"""Removes files without waiting for the disk to take their blocks back. For a local disk on Linux only.

On ext4 with no journal, mounted with `discard`, removing a file that has been written out waits for the device,
which costs more than the rest of a packet's way. Blocks are freed when a file's last descriptor closes. So while
removals are slow, the name goes at once, and the closing is left to a few threads. They never take the GIL,
and end when idle.
"""

from posix.time cimport CLOCK_MONOTONIC, clock_gettime, nanosleep, timespec
from posix.unistd cimport close

import os


cdef extern from "Python.h":
    bytes PyUnicode_EncodeFSDefault(object text)

cdef extern from "<pthread.h>" nogil:
    ctypedef struct pthread_mutex_t:
        pass
    int pthread_mutex_init(pthread_mutex_t *lock, void *attributes)
    int pthread_mutex_lock(pthread_mutex_t *lock)
    int pthread_mutex_unlock(pthread_mutex_t *lock)

cdef extern from "platform.h" nogil:
    int cns_pin(int folder, const char *name)
    int cns_start_thread(void *(*work)(void *) noexcept nogil)

cdef enum:
    MOST_OPEN = 64
    MOST_THREADS = 4
    OPEN_FOR_EACH_THREAD = 12
    SLOW_FROM = 4  # of `slowness`, which goes up to twice this

cdef double SLOW_SECONDS = 0.0001
cdef timespec PAUSE = timespec(0, 2_000_000)

cdef pthread_mutex_t lock  # for all that follows
cdef int ring[MOST_OPEN]
cdef int first, count, threads, slowness


cdef double now() noexcept nogil:
    cdef timespec moment
    clock_gettime(CLOCK_MONOTONIC, &moment)
    return moment.tv_sec + moment.tv_nsec / 1e9


cdef void note(double seconds) noexcept nogil:
    global slowness
    slowness = min(slowness + 1, 2 * SLOW_FROM) if seconds > SLOW_SECONDS else max(slowness - 1, 0)


cdef void *work(void *unused) noexcept nogil:
    """It polls, since waking it would cost the caller much of what it saves."""
    global first, count, threads
    cdef int fd
    cdef double taken
    while True:
        nanosleep(&PAUSE, NULL)
        pthread_mutex_lock(&lock)
        if not count:
            threads -= 1
            pthread_mutex_unlock(&lock)
            return NULL
        while count:
            fd, first, count = ring[first], (first + 1) % MOST_OPEN, count - 1
            pthread_mutex_unlock(&lock)
            taken = -now()
            close(fd)
            taken += now()
            pthread_mutex_lock(&lock)
            note(taken)
        pthread_mutex_unlock(&lock)


cdef void close_later(int fd) noexcept nogil:
    global count, threads
    pthread_mutex_lock(&lock)
    if threads < MOST_THREADS and count >= OPEN_FOR_EACH_THREAD * threads and cns_start_thread(work) == 0:
        threads += 1
    if threads and count < MOST_OPEN:
        ring[(first + count) % MOST_OPEN], fd = fd, -1
        count += 1
    pthread_mutex_unlock(&lock)
    if fd >= 0:
        close(fd)


def remove(folder, str name not None):
    """As `folder.remove`."""
    cdef double began = now()
    cdef int fd = -1
    if slowness >= SLOW_FROM:
        fd = cns_pin(folder.fd, PyUnicode_EncodeFSDefault(name))
    try:
        return folder.remove(name)
    finally:
        with nogil:
            if fd >= 0:
                close_later(fd)
            else:
                pthread_mutex_lock(&lock)
                note(now() - began)
                pthread_mutex_unlock(&lock)


def _start_afresh():
    """A forked child has its parent's descriptors, but not the threads."""
    global count, threads
    pthread_mutex_init(&lock, NULL)
    for at in range(count):
        close(ring[(first + at) % MOST_OPEN])
    count = threads = 0


_start_afresh()
os.register_at_fork(after_in_child=_start_afresh)
