// Preloaded into a process, makes the local file system behave as the one that FILE_SYSTEM names.
//
// no-links: as exFAT under FUSE, it has no symbolic links, no hard links and no exclusive rename.
// nfs: a model is remembered as absent until its folder is opened, and the first reads of a manifest are stale.

#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static int is_file_system(const char *name) {
    const char *chosen = getenv("FILE_SYSTEM");
    return chosen && !strcmp(chosen, name);
}

static int ends_with(const char *text, const char *end) {
    return strlen(text) >= strlen(end) && !strcmp(text + strlen(text) - strlen(end), end);
}

#define REFUSE(call) \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM)

// A filter on system calls, since Rust makes some of these without the C library.
__attribute__((constructor)) static void take_links_away(void) {
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
#ifdef SYS_link
        REFUSE(SYS_link),
        REFUSE(SYS_symlink),
#endif
        REFUSE(SYS_linkat),
        REFUSE(SYS_symlinkat),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_renameat2, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[4])),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 0, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EINVAL),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
    if (is_file_system("no-links") &&
        (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter))) {
        abort();
    }
}

int open64(const char *path, int flags, ...) {
    static __thread int has_opened_models;
    static _Atomic int stale_reads;
    va_list rest;
    va_start(rest, flags);
    int mode = flags & O_CREAT ? va_arg(rest, int) : 0;
    va_end(rest);
    if (is_file_system("nfs")) {
        int is_cache_fresh = has_opened_models;
        has_opened_models = ends_with(path, "/models");
        if (ends_with(path, ".safetensors") && !is_cache_fresh) {
            errno = ENOENT;
            return -1;
        }
        if (ends_with(path, "/manifest.json") && stale_reads++ < 3) {
            errno = ESTALE;
            return -1;
        }
    }
    return syscall(SYS_openat, AT_FDCWD, path, flags, mode);
}

int open(const char *path, int flags, ...) __attribute__((alias("open64")));
