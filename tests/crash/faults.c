/* Asks a hook about each call that changes a file under one folder, before the call is made.
 *
 * Loaded with LD_PRELOAD, so that it sees Python, Cython and SQLite alike. It does nothing until
 * `watch` is called, and nothing in any process but the caller's. The hook answers 0 to let the call
 * through, an errno to fail it, or one of the two values below.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { DO_BUT_FAIL = -1, HALF_THEN_DIE = -2 };

typedef int (*Hook)(const char *kind, const char *path);
static Hook hook;
static char root[PATH_MAX];
static pid_t owner;
static __thread int in_hook;

void watch(const char *folder, Hook function) {
    snprintf(root, sizeof root, "%s", folder);
    owner = getpid();
    hook = function;
}

/* `name` is relative to the directory `fd`. Without a name, `fd` is the file itself. */
static int ask(const char *kind, int fd, const char *name) {
    if (!hook || in_hook || getpid() != owner) return 0;
    char path[2 * PATH_MAX] = "", link[40] = "/proc/self/cwd";
    if (!name || name[0] != '/') {
        if (fd != AT_FDCWD) snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
        if (readlink(link, path, PATH_MAX) < 0) return 0;
        if (name) strcat(path, "/");
    }
    if (name) strncat(path, name, PATH_MAX - 2);
    size_t length = strlen(root);
    if (strncmp(path, root, length) || (path[length] && path[length] != '/')) return 0;
    in_hook = 1;
    int answer = hook(kind, path);
    in_hook = 0;
    return answer;
}

#define REAL(name) ((__typeof__(&name)) dlsym(RTLD_NEXT, #name))

#define CALL(name, kind, fd, path, parameters, arguments)   \
    int name parameters {                                   \
        int answer = ask(kind, fd, path);                   \
        if (answer > 0) return errno = answer, -1;          \
        int result = REAL(name) arguments;                  \
        if (answer == DO_BUT_FAIL) return errno = EIO, -1;  \
        return result;                                      \
    }

#define WRITE(name, parameters, arguments)                  \
    ssize_t name parameters {                               \
        int answer = ask("write", fd, NULL);                \
        if (answer > 0) return errno = answer, -1;          \
        if (answer == HALF_THEN_DIE) size /= 2;             \
        ssize_t result = REAL(name) arguments;              \
        if (answer == HALF_THEN_DIE) raise(SIGKILL);        \
        return result;                                      \
    }

#define OPEN(name, fd, parameters, arguments)                           \
    int name parameters {                                               \
        va_list rest;                                                   \
        va_start(rest, flags);                                          \
        mode_t mode = va_arg(rest, mode_t);                             \
        va_end(rest);                                                   \
        int answer = flags & O_CREAT ? ask("create", fd, path) : 0;     \
        if (answer > 0) return errno = answer, -1;                      \
        return REAL(name) arguments;                                    \
    }

/* SQLite waits for a lock by counting its sleeps. A leaked lock should fail a trial, not slow it. */
int usleep(useconds_t length) { return owner ? 0 : REAL(usleep)(length); }

OPEN(open, AT_FDCWD, (const char *path, int flags, ...), (path, flags, mode))
OPEN(open64, AT_FDCWD, (const char *path, int flags, ...), (path, flags, mode))
OPEN(openat, at, (int at, const char *path, int flags, ...), (at, path, flags, mode))
OPEN(openat64, at, (int at, const char *path, int flags, ...), (at, path, flags, mode))
WRITE(write, (int fd, const void *data, size_t size), (fd, data, size))
WRITE(pwrite, (int fd, const void *data, size_t size, off_t at), (fd, data, size, at))
WRITE(pwrite64, (int fd, const void *data, size_t size, off64_t at), (fd, data, size, at))
CALL(truncate, "truncate", AT_FDCWD, path, (const char *path, off_t size), (path, size))
CALL(truncate64, "truncate", AT_FDCWD, path, (const char *path, off64_t size), (path, size))
CALL(ftruncate, "truncate", fd, NULL, (int fd, off_t size), (fd, size))
CALL(ftruncate64, "truncate", fd, NULL, (int fd, off64_t size), (fd, size))
CALL(mkdir, "create", AT_FDCWD, path, (const char *path, mode_t mode), (path, mode))
CALL(mkdirat, "create", at, path, (int at, const char *path, mode_t mode), (at, path, mode))
CALL(link, "create", AT_FDCWD, to, (const char *path, const char *to), (path, to))
CALL(linkat, "create", into, to, (int at, const char *path, int into, const char *to, int flags),
     (at, path, into, to, flags))
CALL(rename, "rename", AT_FDCWD, path, (const char *path, const char *to), (path, to))
CALL(renameat, "rename", at, path, (int at, const char *path, int into, const char *to), (at, path, into, to))
CALL(unlink, "remove", AT_FDCWD, path, (const char *path), (path))
CALL(unlinkat, "remove", at, path, (int at, const char *path, int flags), (at, path, flags))
CALL(fsync, "flush", fd, NULL, (int fd), (fd))
CALL(fdatasync, "flush", fd, NULL, (int fd), (fd))
CALL(syncfs, "flush-all", fd, NULL, (int fd), (fd))
