/* Every system call that Linux and macOS do not share. Each returns -1 and sets errno when it fails. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#ifdef __linux__
#include <sys/inotify.h>
#include <sys/vfs.h>
#define cns_inotify() inotify_init1(IN_NONBLOCK | IN_CLOEXEC)
#define cns_watch inotify_add_watch
#define cns_unwatch inotify_rm_watch
#define cns_pin(folder, name) openat(folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC)
#else
static inline int cns_inotify(void) { errno = ENOSYS; return -1; }
static inline int cns_watch(int fd, const char *path, unsigned mask) { return cns_inotify(); }
static inline int cns_unwatch(int fd, int watch) { return cns_inotify(); }
static inline int cns_pin(int folder, const char *name) { return cns_inotify(); }
#endif

#ifdef __APPLE__
#include <sys/mount.h>
#include <sys/sysctl.h>
#endif

/* On macOS, fsync leaves the data in the drive's cache. Some network filesystems offer nothing better. */
static inline int cns_flush(int fd) {
#ifdef F_FULLFSYNC
    if (fcntl(fd, F_FULLFSYNC) != -1) return 0;
    if (errno != ENOTSUP && errno != ENOTTY && errno != EINVAL) return -1;
#endif
    return fsync(fd);
}

/* statfs gives the filesystem's name on macOS, and on Linux a number, which is written in hexadecimal. */
static inline int cns_filesystem(const char *path, char *name, size_t size) {
    name[0] = 0;
#if defined(__APPLE__) || defined(__linux__)
    struct statfs found;
    if (statfs(path, &found) < 0) return -1;
#ifdef __APPLE__
    snprintf(name, size, "%s", found.f_fstypename);
#else
    snprintf(name, size, "0x%x", (unsigned) found.f_type);
#endif
#endif
    return 0;
}

/* Nobody joins it, and no signal goes to it. */
static inline int cns_start_thread(void *(*work)(void *)) {
    pthread_t thread;
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int code = pthread_create(&thread, NULL, work, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (code == 0) pthread_detach(thread);
    errno = code;
    return code ? -1 : 0;
}

static inline int cns_boot_session(char *name, size_t size) {
#ifdef __APPLE__
    return sysctlbyname("kern.bootsessionuuid", name, &size, NULL, 0);
#else
    errno = ENOSYS;
    return -1;
#endif
}
