// Tells ThreadSanitizer about the waits that it cannot see. `.ci/sanitize` links this into each program.
//
// It runs a signal's handler at once only in a call that it knows to block. Anywhere else it notes the signal for the
// thread's next intercepted call. It intercepts neither `pselect` nor `syscall`, by which the selector reaches
// `epoll_pwait2` and std its futexes, so a thread could sleep in those with a handler still to run.

#include <sys/select.h>

// Of its hooks for raw system calls, the pair for futexes marks a call as blocking. They ignore their arguments.
void __sanitizer_syscall_pre_impl_futex(long, long, long, long, long, long);
void __sanitizer_syscall_post_impl_futex(long, long, long, long, long, long, long);

static void begin_wait(void) { __sanitizer_syscall_pre_impl_futex(0, 0, 0, 0, 0, 0); }

static long end_wait(long result) {
    __sanitizer_syscall_post_impl_futex(result, 0, 0, 0, 0, 0, 0);
    return result;
}

long __real_syscall(long, ...);
__typeof__(pselect) __real_pselect;

long __wrap_syscall(long number, long a, long b, long c, long d, long e, long f) {
    begin_wait();
    return end_wait(__real_syscall(number, a, b, c, d, e, f));
}

int __wrap_pselect(int end, fd_set *read, fd_set *write, fd_set *except, const struct timespec *timeout,
                   const sigset_t *mask) {
    begin_wait();
    return end_wait(__real_pselect(end, read, write, except, timeout, mask));
}
