// libtgrt leaves the application's signals and environment unchanged, and works however they are
// set.

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "host.h"

static char *describe_signals_and_environment(void) {
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    sigset_t mask;
    pthread_sigmask(SIG_BLOCK, NULL, &mask);
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;
        if (sigaction(number, NULL, &action) == 0) {
            fprintf(out, "%d:%zx,%x,%d ", number, (size_t)action.sa_handler, action.sa_flags,
                    sigismember(&mask, number));
        }
    }
    stack_t alternate;
    sigaltstack(NULL, &alternate);
    fprintf(out, "stack:%d ", alternate.ss_flags);
    // Only addresses are recorded, so that a failure does not print the variables' values.
    for (char **variable = environ; *variable; variable++) {
        fprintf(out, "%p ", (void *)*variable);
    }
    fclose(out);
    defer(free, text);
    return text;
}

static void set_handler(int number, void (*handler)(int)) {
    // With no SA_RESTART, so that system calls fail with EINTR.
    struct sigaction action = {.sa_handler = handler};
    CHECK_EQ(sigaction(number, &action, NULL), 0);
}

static sigset_t block_signal(int number) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    CHECK_EQ(pthread_sigmask(SIG_BLOCK, &set, NULL), 0);
    return set;
}

CASE(signals_and_environment_are_left_alone, 0) {
    block_signal(SIGUSR2);
    const char *before = describe_signals_and_environment();
    CHECK_OK(tg_configure("TGRT_THREADS", "3"));
    use_everything();
    CHECK_TEXT(describe_signals_and_environment(), before);
}

// If a worker took the signal, it would end the process.
CASE(workers_never_take_the_hosts_signals, 0) {
    use_everything();
    sigset_t set = block_signal(SIGTERM);
    CHECK_EQ(kill(getpid(), SIGTERM), 0);
    CHECK_EQ(sigwaitinfo(&set, NULL), SIGTERM);
}

CASE(the_host_may_ignore_sigchld, 0) {
    set_handler(SIGCHLD, SIG_IGN);
    use_everything();
}

// Stops idle compiler processes, which are children too.
static void end_helpers(void) { CHECK_OK(tg_configure("TGRT_HELPER_IDLE", "0")); }

static volatile sig_atomic_t last_handled_signal;

static void reap_everything(int number) {
    int saved = errno;
    last_handled_signal = number;
    while (waitpid(-1, NULL, WNOHANG) > 0) {
    }
    errno = saved;
}

CASE(the_host_may_reap_every_child, 0) {
    set_handler(SIGCHLD, reap_everything);
    use_everything();
    end_helpers();
    CHECK_EQ(last_handled_signal, SIGCHLD);
}

static void record_signal(int number) { last_handled_signal = number; }

CASE(a_profilers_timer_may_interrupt_every_call, 0) {
    set_handler(SIGALRM, record_signal);
    struct itimerval often = {{0, 500}, {0, 500}}, never = {{0, 0}, {0, 0}};
    CHECK_EQ(setitimer(ITIMER_REAL, &often, NULL), 0);
    use_everything();
    CHECK_EQ(setitimer(ITIMER_REAL, &never, NULL), 0);
    CHECK_EQ(last_handled_signal, SIGALRM);
}

CASE(the_hosts_children_are_not_reaped_and_ours_are, 0) {
    pid_t child = fork();
    if (child == 0) {
        _exit(EXIT_SUCCESS);
    }
    use_everything();
    check_child_succeeds(child);
    end_helpers();
    CHECK(waitpid(-1, NULL, WNOHANG) < 0 && errno == ECHILD);
}
