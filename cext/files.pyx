"""The system calls that every packet makes, without the os module's argument and result objects.

Each releases the GIL, is retried when a signal interrupts it, and raises the OSError that os would.
bus/fs/folder.py builds on these classes and holds everything that is not on a packet's path.
"""

from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from cpython.exc cimport PyErr_CheckSignals
from libc.errno cimport EINTR, EISDIR, ELOOP, ENOENT, ENXIO, errno
from posix.stat cimport S_ISREG, fstat, struct_stat, stat
from posix.unistd cimport close, read, write

cimport cython

import os

from cns_bridge.errors import PacketError


cdef extern from "Python.h":
    bytes PyUnicode_EncodeFSDefault(object text)

cdef extern from * nogil:
    """
    #include <fcntl.h>
    #include <stdio.h>
    #include <string.h>
    #include <sys/stat.h>
    #include <unistd.h>
    #ifdef __APPLE__
    #define st_mtim st_mtimespec
    #define st_ctim st_ctimespec
    #endif
    static long long modified_ns(struct stat *s) {
        return (long long) ((unsigned long long) s->st_mtim.tv_sec * 1000000000ULL + s->st_mtim.tv_nsec);
    }
    static double changed_at(struct stat *s) { return s->st_ctim.tv_sec + s->st_ctim.tv_nsec / 1e9; }
    """
    enum: O_RDONLY, O_WRONLY, O_CREAT, O_EXCL, O_CLOEXEC, O_NOFOLLOW, O_NONBLOCK, O_NOCTTY, O_DIRECTORY
    enum: AT_FDCWD, AT_SYMLINK_NOFOLLOW
    int openat(int folder, const char *name, int flags, int mode)
    int renameat(int folder, const char *old, int target, const char *new)
    int unlinkat(int folder, const char *name, int flags)
    int fstatat(int folder, const char *name, struct_stat *status, int flags)
    size_t strnlen(const char *text, size_t most)
    long long modified_ns(struct_stat *status)
    double changed_at(struct_stat *status)

cdef extern from "platform.h" nogil:
    int cns_flush(int fd)
    int cns_filesystem(const char *path, char *name, size_t size)
    int cns_boot_session(char *name, size_t size)

NOT_REGULAR = "it is a link, a directory or a special file; only regular files are read"


cdef bint interrupted(long result, int code, object name) except -1:
    """False if the call succeeded, True if it is to be repeated; otherwise raises."""
    if result >= 0:
        return False
    if code != EINTR:
        raise OSError(code, os.strerror(code), name)
    PyErr_CheckSignals()
    return True


cdef bytes encoded(str name):
    cdef bytes raw = PyUnicode_EncodeFSDefault(name)
    if strnlen(raw, len(raw)) != <size_t> len(raw):
        raise ValueError("embedded null byte")
    return raw


cdef int open_at(int folder, str name, int flags, int mode) except -1:
    cdef bytes raw = encoded(name)
    cdef const char *path = raw
    cdef int fd, code
    while True:
        with nogil:
            fd = openat(folder, path, flags | O_CLOEXEC, mode)
            code = errno
        if not interrupted(fd, code, name):
            return fd


cdef int describe(int fd, struct_stat *status, str name) except -1:
    cdef int result, code
    while True:
        with nogil:
            result = fstat(fd, status)
            code = errno
        if not interrupted(result, code, name):
            return 0


@cython.final
@cython.auto_pickle(False)
@cython.freelist(8)
cdef class Status:
    """The few facts about a file that the bus uses."""

    cdef readonly unsigned long long st_ino
    cdef readonly long long st_size, st_mtime_ns
    cdef double changed

    @property
    def st_ctime(self):  # not a field: C has a macro of this name
        return self.changed


cdef Status status_from(struct_stat *found):
    cdef Status status = Status.__new__(Status)
    status.st_ino, status.st_size = found.st_ino, found.st_size
    status.st_mtime_ns, status.changed = modified_ns(found), changed_at(found)
    return status


def fingerprint(Status status not None):
    """Changes when the file is written or replaced, but not when it is renamed."""
    return status.st_ino, status.st_size, status.st_mtime_ns


def fingerprint_of(str path not None):
    """The fingerprint of what a path leads to."""
    cdef bytes raw = encoded(path)
    cdef const char *text = raw
    cdef struct_stat found
    cdef int result, code
    while True:
        with nogil:
            result = stat(text, &found)
            code = errno
        if not interrupted(result, code, path):
            return found.st_ino, found.st_size, modified_ns(&found)


cpdef write_all(int fd, bytes data):
    cdef const char *start = data
    cdef Py_ssize_t done = 0, size = len(data), result
    cdef int code
    while done < size:
        with nogil:
            result = write(fd, start + done, size - done)
            code = errno
        if not interrupted(result, code, None):
            done += result


cpdef flush_file(int fd, str name=None):
    """Use this and not os.fsync, which on macOS does not reach the medium. `name` is for the error."""
    cdef int result, code
    while True:
        with nogil:
            result = cns_flush(fd)
            code = errno
        if not interrupted(result, code, name):
            return


def filesystem_type(str path not None):
    """As statfs gives it: a name on macOS, a hexadecimal number on Linux, and elsewhere nothing."""
    cdef bytes raw = encoded(path)
    cdef const char *text = raw
    cdef char name[32]
    cdef int result, code
    while True:
        with nogil:
            result = cns_filesystem(text, name, sizeof(name))
            code = errno
        if not interrupted(result, code, path):
            return name.decode()


def boot_session():
    """The id that macOS gives this run of its kernel. None elsewhere."""
    cdef char name[64]
    return None if cns_boot_session(name, sizeof(name)) < 0 else name.decode()


@cython.auto_pickle(False)
cdef class Directory:
    """An open directory, closed when it is dropped. `parent` is another's descriptor, for a relative path."""

    cdef readonly int fd
    cdef readonly str path
    cdef readonly tuple identity

    def __cinit__(self, str path not None, parent=None, int access=O_RDONLY):
        cdef struct_stat found
        self.fd = -1
        self.path = path
        if parent is None:
            self.fd = open_at(AT_FDCWD, path, access | O_DIRECTORY | O_NOFOLLOW, 0)
        else:
            self.fd = open_at(parent, path.rpartition("/")[2], access | O_DIRECTORY | O_NOFOLLOW, 0)
        describe(self.fd, &found, path)
        self.identity = found.st_dev, found.st_ino

    def __dealloc__(self):
        if self.fd >= 0:
            close(self.fd)

    def close(self):
        if self.fd >= 0:
            close(self.fd)
        self.fd = -1

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.close()

    cpdef Status status(self, str name):
        """None if there is no such name. A link is not followed."""
        cdef bytes raw = encoded(name)
        cdef const char *text = raw
        cdef struct_stat found
        cdef int result, code
        while True:
            with nogil:
                result = fstatat(self.fd, text, &found, AT_SYMLINK_NOFOLLOW)
                code = errno
            if result < 0 and code == ENOENT:
                return None
            if not interrupted(result, code, name):
                return status_from(&found)

    cdef int open_regular(self, str name, int access, struct_stat *found) except -1:
        cdef int fd
        try:
            fd = open_at(self.fd, name, access | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY, 0)
        except OSError as error:
            if error.errno in (ELOOP, ENXIO, EISDIR):
                raise PacketError(NOT_REGULAR) from None
            raise
        try:
            describe(fd, found, name)
            if not S_ISREG(found.st_mode):
                raise PacketError(NOT_REGULAR)
        except BaseException:
            close(fd)
            raise
        return fd

    def open(self, str name not None, int access=O_RDONLY):
        """The descriptor and status of an existing regular file. Raises PacketError for any other kind."""
        cdef struct_stat found
        return self.open_regular(name, access, &found), status_from(&found)

    def read(self, str name not None, limits):
        """The content and status. Raises PacketError for what will never be a packet, else OSError."""
        cdef struct_stat found
        cdef int code, fd = self.open_regular(name, O_RDONLY, &found)
        cdef Py_ssize_t done = 0, result = 1
        cdef char *start
        try:
            if found.st_size > <long long> limits.max_packet_bytes:
                limits.check_size(found.st_size)
            data = PyBytes_FromStringAndSize(NULL, found.st_size)
            start = PyBytes_AS_STRING(data)
            while done < found.st_size and result:
                with nogil:
                    result = read(fd, start + done, found.st_size - done)
                    code = errno
                if not interrupted(result, code, name):
                    done += result
        finally:
            with nogil:
                close(fd)
        return (data if done == found.st_size else data[:done]), status_from(&found)

    def create(self, str name not None, bytes data not None, *, bint flush=False, int mode=0o666):
        """Writes a new file, or leaves none."""
        cdef int result = 0, code, fd = open_at(self.fd, name, O_WRONLY | O_CREAT | O_EXCL, mode)
        try:
            try:
                write_all(fd, data)
                if flush:
                    flush_file(fd, name)
            finally:
                with nogil:
                    result = close(fd)
                    code = errno
            interrupted(result, code, name)  # NFS reports a failed write only here
        except BaseException:
            self.discard(name)
            raise

    def rename(self, str old not None, str new not None, Directory into=None):
        """Raises only if the file did not move: on NFS a rename that reports failure may have happened."""
        cdef Directory target = self if into is None else into
        cdef bytes raw_old = encoded(old), raw_new = encoded(new)
        cdef const char *old_text = raw_old
        cdef const char *new_text = raw_new
        cdef int result, code
        while True:
            with nogil:
                result = renameat(self.fd, old_text, target.fd, new_text)
                code = errno
            # The new name may be gone already, taken by whoever was waiting for it.
            if result < 0 and self.status(old) is None and (code != ENOENT or target.status(new) is not None):
                return
            if not interrupted(result, code, old):
                return

    cpdef bint remove(self, str name) except -1:
        """False if the name was already gone."""
        cdef bytes raw = encoded(name)
        cdef const char *text = raw
        cdef int result, code
        while True:
            with nogil:
                result = unlinkat(self.fd, text, 0)
                code = errno
            if (result < 0 and code == ENOENT) or not interrupted(result, code, name):
                return result == 0

    cpdef discard(self, str name):
        """Removes a file of our own if it can. For use while another error is being reported."""
        try:
            self.remove(name)
        except OSError:
            pass
