"""What the operating system denies a child, beneath the allow-list. Each layer stands alone."""

import errno
import math
import os
import resource
import sys
import sysconfig
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

# Enough to compute, to compile and to import. There is no socket, fork, exec, kill or ptrace.
_SYSTEM_CALLS = """read pread64 readv write writev close lseek fstat stat lstat newfstatat statx
    access faccessat faccessat2 readlink readlinkat getdents64 getcwd mmap munmap mprotect mremap
    madvise brk futex sched_yield sched_getaffinity rt_sigreturn rt_sigprocmask sigaltstack getpid
    gettid getuid geteuid getgid getegid getrandom clock_gettime gettimeofday uname sysinfo
    restart_syscall exit exit_group""".split()
# What a sampler's threads need besides. They inherit every restriction.
_OF_THREADS = """rseq set_robust_list rt_sigaction clock_nanosleep nanosleep epoll_create1 epoll_ctl
    epoll_wait epoll_pwait eventfd2""".split()
_DUPLICATE = 1030  # fcntl's F_DUPFD_CLOEXEC; its other commands can aim signals at a process
_CLONE_THREAD = 0x10000
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND


def limit_resources(seconds: float, megabytes: int) -> None:
    limits: dict[Any, int] = {resource.RLIMIT_FSIZE: 0, resource.RLIMIT_CORE: 0}
    # The server ends a child sooner than this. It is in case the server is killed.
    limits[resource.RLIMIT_CPU] = math.ceil(min(seconds + 5, 2**30))
    if sys.platform == "linux":  # other systems refuse or ignore this one
        limits[resource.RLIMIT_AS] = megabytes << 20
    for kind, limit in limits.items():
        ceiling = resource.getrlimit(kind)[1]  # a cluster's scheduler may have set a lower one
        lowest = limit if ceiling == resource.RLIM_INFINITY else min(limit, ceiling)
        resource.setrlimit(kind, (lowest, lowest))


def restrict_files() -> None:
    """Landlock: libraries can be read, and nothing can be written or run."""
    from py_landlock import Landlock

    packages = [sys.modules.get(name) for name in ("numpy", "scipy", "numba")]
    readable: list[str | Path] = [
        *(sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib")),
        *(Path(str(package.__file__)).parents[1] for package in packages if package),
        *(Path(__file__).parents[2], Path(sys.base_prefix, "lib"), "/usr/lib", "/usr/lib64"),
    ]
    Landlock(strict=False).allow_read(*(path for path in readable if Path(path).is_dir())).apply()


def restrict_system_calls(threads: bool = False) -> None:
    """seccomp: every call that is not listed fails."""
    import pyseccomp as seccomp

    rules = seccomp.SyscallFilter(seccomp.ERRNO(errno.EPERM))
    for name in _SYSTEM_CALLS + _OF_THREADS * threads:
        if seccomp.resolve_syscall(seccomp.Arch.NATIVE, name) >= 0:  # processors differ
            rules.add_rule(seccomp.ALLOW, name)
    rules.add_rule(seccomp.ALLOW, "openat", seccomp.Arg(2, seccomp.MASKED_EQ, _WRITING, 0))
    if threads:
        only_threads = seccomp.Arg(0, seccomp.MASKED_EQ, _CLONE_THREAD, _CLONE_THREAD)
        rules.add_rule(seccomp.ALLOW, "clone", only_threads)
        rules.add_rule(seccomp.ALLOW, "fcntl", seccomp.Arg(1, seccomp.EQ, _DUPLICATE))
        # A filter cannot read this one's flags. Told that it is absent, the C library uses clone.
        rules.add_rule(seccomp.ERRNO(errno.ENOSYS), "clone3")
    rules.load()


def with_threads(layers: list[Callable[[], None]]) -> list[Callable[[], None]]:
    """The same, but that threads may be started. Processes still may not."""
    looser = partial(restrict_system_calls, threads=True)
    return [looser if layer is restrict_system_calls else layer for layer in layers]


# By what the allow-list alone prevents without them. seccomp is last, as it forbids the others.
LAYERS: dict[str, Callable[[], None]] = {
    "reading your files (Landlock)": restrict_files,
    "using the network and starting programs (seccomp)": restrict_system_calls,
}


def working_layers() -> list[str]:
    """Tries each in a child of its own, since none can be undone."""
    for library in ("py_landlock", "pyseccomp"):
        with suppress(Exception):  # imported once here; a failure shows in the trial below
            import_module(library)
    working = []
    for name, restrict in LAYERS.items():
        if (child := os.fork()) == 0:
            try:
                restrict()
                os._exit(0)
            finally:
                os._exit(1)
        working += [name] * (os.waitpid(child, 0)[1] == 0)
    return working
