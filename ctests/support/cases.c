#include "cases.h"

#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "check.h"
#include "system.h"

enum { DEFAULT_TIMEOUT_SECONDS = 60 };

// A node in a stack of functions to call when the current case ends.
struct cleanup {
    void (*run)(void *);
    void *object;
    struct cleanup *next;
};

static struct test_case *first_case, **last_link = &first_case;
// Two stacks, so that scratch memory is freed only after every other cleanup has run.
static _Atomic(struct cleanup *) cleanups, allocations;
static atomic_bool case_failed;
// Where a failed check on this thread jumps to. NULL outside `run_guarded`.
static _Thread_local jmp_buf *case_exit;
static pid_t runner_pid;

// State that is shared with the watchdog thread.
static struct {
    pthread_mutex_t lock;
    pthread_cond_t ended;
    const char *name;
    unsigned passed, failed, skipped;
    bool finished;
} progress = {.lock = PTHREAD_MUTEX_INITIALIZER, .ended = PTHREAD_COND_INITIALIZER};

void register_case(struct test_case *entry) {
    *last_link = entry;
    last_link = &entry->next;
}

void fail_case(void) {
    case_failed = true;
    end_case();
}

void end_case(void) {
    if (!case_exit || getpid() != runner_pid) {
        _exit(EXIT_FAILURE);
    }
    longjmp(*case_exit, 1);
}

// Calls `body`, and returns here if a check in it fails.
static void run_guarded(void (*body)(void *), void *argument) {
    jmp_buf here;
    if (!setjmp(here)) {
        case_exit = &here;
        body(argument);
    }
    case_exit = NULL;
}

static void push(_Atomic(struct cleanup *) *list, void (*run)(void *), void *object) {
    struct cleanup *entry = malloc(sizeof *entry);
    CHECK(entry);
    *entry = (struct cleanup){run, object, NULL};
    entry->next = atomic_exchange(list, entry);
}

static void run_cleanups(_Atomic(struct cleanup *) *list) {
    for (struct cleanup *entry; (entry = *list); free(entry)) {
        *list = entry->next;
        run_guarded(entry->run, entry->object);
    }
}

void defer(void (*cleanup)(void *), void *object) { push(&cleanups, cleanup, object); }

static void free_unless_failed(void *memory) {
    if (!case_failed) {
        free(memory);
    }
}

static void free_pages_unless_failed(void *memory) {
    if (!case_failed) {
        free_pages(memory);
    }
}

void *scratch(size_t size) {
    void *memory = allocate_pages(size);
    push(&allocations, free_pages_unless_failed, memory);
    return memset(memory, 0, size);
}

char *formatted(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text;
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    CHECK(length >= 0);
    push(&allocations, free_unless_failed, text);
    return text;
}

struct thread {
    pthread_t id;
    unsigned index;
    void (*body)(unsigned, void *);
    void *shared;
};

static void call_thread_body(void *argument) {
    struct thread *thread = argument;
    thread->body(thread->index, thread->shared);
}

static void *start_thread(void *thread) {
    run_guarded(call_thread_body, thread);
    return NULL;
}

void run_threads(unsigned count, void (*body)(unsigned index, void *shared), void *shared) {
    struct thread *threads = scratch(count * sizeof *threads);
    for (unsigned i = 0; i < count; i++) {
        threads[i] = (struct thread){.index = i, .body = body, .shared = shared};
        CHECK_EQ(pthread_create(&threads[i].id, NULL, start_thread, &threads[i]), 0);
    }
    for (unsigned i = 0; i < count; i++) {
        CHECK_EQ(pthread_join(threads[i].id, NULL), 0);
    }
    if (case_failed) {
        fail_case();
    }
}

static void print_totals(void) {
    printf("%u passed, %u failed, %u skipped\n", progress.passed, progress.failed,
           progress.skipped);
    fflush(stdout);
}

static void *run_watchdog(void *unused) {
    const char *setting = getenv("CASE_TIMEOUT");
    int seconds = setting && atoi(setting) > 0 ? atoi(setting) : DEFAULT_TIMEOUT_SECONDS;
    pthread_mutex_lock(&progress.lock);
    while (!progress.finished) {
        const char *watched_case = progress.name;
        struct timespec deadline;
        clock_gettime(CLOCK_REALTIME, &deadline);
        deadline.tv_sec += seconds;
        bool expired = pthread_cond_timedwait(&progress.ended, &progress.lock, &deadline) != 0;
        if (expired && watched_case && watched_case == progress.name) {
            printf("\nFAILED: %s hung for %d s\n", watched_case, seconds);
            progress.failed++;
            print_totals();
            _exit(EXIT_FAILURE);
        }
    }
    pthread_mutex_unlock(&progress.lock);
    return unused;
}

// The watchdog blocks every signal, so that it never receives a signal that a case sends.
static pthread_t start_watchdog(void) {
    pthread_t watchdog;
#ifdef _WIN32
    CHECK_EQ(pthread_create(&watchdog, NULL, run_watchdog, NULL), 0);
#else
    sigset_t all, previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    CHECK_EQ(pthread_create(&watchdog, NULL, run_watchdog, NULL), 0);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
#endif
    return watchdog;
}

// Restarts the watchdog's timer. NULL means that all cases have run.
static void set_current_case(const char *name) {
    pthread_mutex_lock(&progress.lock);
    progress.name = name;
    progress.finished = !name;
    pthread_cond_signal(&progress.ended);
    pthread_mutex_unlock(&progress.lock);
}

static void call_steps(void *argument) {
    void (**steps)(void) = argument;
    for (int i = 0; i < 3; i++) {
        if (steps[i]) {
            steps[i]();
        }
    }
}

static bool run_steps(void (*before)(void), void (*body)(void), void (*after)(void)) {
    case_failed = false;
    run_guarded(call_steps, (void (*[3])(void)){before, body, after});
    run_cleanups(&cleanups);
    run_cleanups(&allocations);
    return !case_failed;
}

bool run_with_cleanups(void (*body)(void)) {
    runner_pid = getpid();
    return run_steps(NULL, body, NULL);
}

static void run_case(const struct hooks *hooks, const struct test_case *entry) {
    const char *reason = hooks->skip_reason ? hooks->skip_reason(entry->needs) : NULL;
    if (reason) {
        printf("%s ... skipped: %s\n", entry->name, reason);
        progress.skipped++;
        return;
    }
    printf("%s ... ", entry->name);
    fflush(stdout);
    set_current_case(entry->name);
    if (!run_steps(hooks->before, entry->run, hooks->after)) {
        printf("FAILED: %s\n", entry->name);
        progress.failed++;
    } else {
        printf("ok\n");
        progress.passed++;
    }
}

int run_cases(const struct hooks *hooks, const char *filter) {
    static const struct hooks none;
    runner_pid = getpid();
    pthread_t watchdog = start_watchdog();
    for (const struct test_case *entry = first_case; entry; entry = entry->next) {
        if (!filter || strstr(entry->name, filter)) {
            run_case(hooks ? hooks : &none, entry);
        }
    }
    set_current_case(NULL);
    pthread_join(watchdog, NULL);
    bool matched = progress.passed + progress.failed + progress.skipped > 0;
    if (!matched) {
        printf("no case has \"%s\" in its name\n", filter ? filter : "");
    }
    print_totals();
    return matched && progress.failed == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
