#include "sweep.h"

#include <errno.h>
#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "child.h"
#include "plan.h"
#include "tracer.h"

enum { HANG_SECONDS = 120 };

static const char *const fault_names[] = {
    [NO_FAULT] = "no fault",           [FAIL_ONE] = "failing",
    [FAIL_ONWARD] = "failing from",    [INTERRUPT_ALL] = "interrupting from",
    [SHORTEN_ALL] = "shortening from", [KILL] = "killing at",
};

static const struct scenario *scenario;
static struct tally tally;
// A description of the current injection point, and the number of files that a run without faults
// leaves.
static char point[160];
static size_t usual_files;

static void report_failure(const char *what, const char *detail) {
    printf("%s, %s: %s%s\n", scenario->name, point, what, detail);
    fflush(stdout);
    tally.failures++;
}

static void empty_folder(const char *path) {
    remove_tree(path);
    CHECK_EQ(mkdir(path, 0700), 0);
}

static size_t count_files(const char *pattern) {
    glob_t found;
    const size_t count = glob(pattern, GLOB_PERIOD, NULL, &found) ? 0 : found.gl_pathc;
    globfree(&found);
    return count;
}

// This process is a subreaper, so it inherits a child's orphans. They must exit on their own.
static unsigned reap_orphans(void) {
    unsigned count = 0;
    alarm(HANG_SECONDS);
    while (wait(NULL) > 0) {
        count++;
    }
    alarm(0);
    return count;
}

static int start_and_wait(int output, bool follows_kill) {
    const bool is_traced = !(scenario->traits & IN_DRIVER) && plan->fault != NO_FAULT;
    fflush(stdout);
    const pid_t child = fork();
    CHECK(child >= 0);
    if (!child) {
        CHECK(dup2(output, STDOUT_FILENO) >= 0 && dup2(output, STDERR_FILENO) >= 0);
        CHECK(!setpgid(0, 0) && !prctl(PR_SET_PDEATHSIG, SIGKILL) && !chdir("work"));
        alarm(HANG_SECONDS);
        if (is_traced) {
            start_being_traced();
        }
        run_in_child(scenario, follows_kill);
    }
    if (is_traced) {
        return trace(child, scenario->traits & WITHOUT_TMPFILE);
    }
    int status;
    CHECK_EQ(waitpid(child, &status, 0), child);
    return status;
}

// Returns whether a fault was injected, which is false once `nth` is past the last operation.
static bool try_point(enum fault fault, unsigned nth, bool follows_kill) {
    if (scenario->traits & COLD && !follows_kill) {
        empty_folder("cache");
    }
    memset(plan, 0, sizeof *plan);
    plan->fault = fault, plan->nth = nth;
    const int output = memfd_create("output", MFD_CLOEXEC);
    const int status = start_and_wait(output, follows_kill);
    char text[4096] = "";
    CHECK(pread(output, text, sizeof text - 1, 0) >= 0 && !close(output));
    const char *printed = text;
    while (plan->context_switch_failed && strstr(printed, "stand-in: ") == printed) {
        printed += strcspn(printed, "\n");
        printed += *printed == '\n';
    }
    if (!follows_kill) {
        snprintf(point, sizeof point, "%s %u (%s)", fault_names[fault], nth, plan->first_operation);
    }
    const bool was_killed = fault == KILL && plan->faults_injected;
    const unsigned orphans = reap_orphans();
    if (was_killed) {
        return true;
    } else if (WIFSIGNALED(status)) {
        report_failure(WTERMSIG(status) == SIGALRM ? "it hung" : strsignal(WTERMSIG(status)),
                       printed);
    } else if (WEXITSTATUS(status) || *printed) {
        report_failure("", *printed ? printed : "it exited with an error");
    } else if (orphans) {
        report_failure("it leaks a child process", "");
    } else if (count_files("cache/*.tmp") || (usual_files && count_files("work/*") > usual_files)) {
        report_failure("it leaks a file", "");
        usual_files = count_files("work/*");
    }
    return plan->outcome.faults_injected || plan->faults_injected;
}

static void try_each_point(enum fault fault, unsigned *seed) {
    const unsigned stride = *seed ? scenario->stride : 1;
    unsigned nth = 1;
    while (try_point(fault, nth, false)) {
        if (fault == KILL) {
            tally.kills++;
            try_point(NO_FAULT, 0, true);
        } else {
            tally.points++;
            tally.errors += plan->outcome.gave_error;
        }
        if (scenario->traits & HAS_BUG && tally.failures) {
            return;
        }
        nth += 1 + (stride > 1 ? rand_r(seed) % (2 * stride - 1) : 0);
    }
}

struct tally sweep(const struct scenario *chosen, unsigned seed) {
    scenario = chosen, tally = (struct tally){0}, usual_files = 0;
    memset(baseline, 0, sizeof *baseline);
    CHECK_EQ(prctl(PR_SET_CHILD_SUBREAPER, 1), 0);
    empty_folder("work");
    try_point(NO_FAULT, 0, false);
    usual_files = count_files("work/*");
    if (tally.failures) {
        return tally;
    }
    try_each_point(FAIL_ONE, &seed);
    if (scenario->traits & HAS_BUG) {
        return tally;
    }
    try_each_point(FAIL_ONWARD, &seed);
    for (enum fault fault = INTERRUPT_ALL; fault <= SHORTEN_ALL; fault++) {
        try_point(fault, 1, false);
        tally.interrupted += plan->outcome.faults_injected;
    }
    if (scenario->traits & KILLED) {
        try_each_point(KILL, &seed);
    }
    if (!tally.points || (scenario->traits & KILLED && !tally.kills)) {
        report_failure("no operation was found to fail", "");
    }
    return tally;
}
