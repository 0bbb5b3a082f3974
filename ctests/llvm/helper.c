// The helper process that runs LLVM: when it starts and exits, and that it does not disturb the
// application.

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "ir.h"

static int children(void) { return count_children(getpid(), NULL); }

// Leaves this process with exactly one helper, which is idle, and returns its id.
static pid_t start_helper(void) {
    pid_t helper;
    CHECK_OK(tg_device_open("LLVM", &device));
    check_compiles();
    CHECK_EQ(count_children(getpid(), &helper), 1);
    return helper;
}

static void use_cpu(void) {
    char *cache = mkdtemp(formatted("%s/empty-cache-XXXXXX", temporary_folder()));
    CHECK(cache);
    CHECK_OK(tg_configure("TGRT_CACHE_DIR", cache));
    CHECK_OK(tg_device_open("CPU", &device));
    CHECK_EQ(children(), 0);
    check_compiles();
    CHECK_EQ(children(), 1);
    char line[4096];
    FILE *maps = fopen("/proc/self/maps", "r");
    CHECK(maps);
    while (fgets(line, sizeof line, maps)) {
        CHECK(!strstr(line, "libLLVM"));
    }
    fclose(maps);
    remove_tree(cache);
}

CASE(the_cpu_loads_llvm_only_for_ir_and_only_in_a_helper, 0) { check_in_child(use_cpu); }

static void hit_the_cache(void) {
    CHECK_OK(tg_device_open("LLVM", &device));
    kernel_of(saxpy_ir, "saxpy");
    CHECK_EQ(children(), 0);
}

CASE(a_disk_cache_hit_starts_no_helper, 0) {
    kernel_of(saxpy_ir, "saxpy");
    check_in_child(hit_the_cache);
}

static void go_idle(void) {
    const pid_t first = start_helper();
    CHECK_EQ(start_helper(), first);
    AWAIT(children() == 0);
    CHECK(start_helper() != first);
}

CASE(a_helper_is_reused_then_exits_when_idle_and_is_reaped, 0) { check_in_child(go_idle); }

static void change_directory(void) {
    const pid_t first = start_helper();
    CHECK_EQ(chdir("/proc"), 0);
    CHECK(start_helper() != first);
}

CASE(a_helper_is_replaced_when_the_working_directory_changes, 0) {
    check_in_child(change_directory);
}

static void switch_off(void) {
    start_helper();
    CHECK_OK(tg_configure("TGRT_HELPER_IDLE", "0"));
    CHECK_EQ(children(), 0);
    check_compiles();
    CHECK_EQ(children(), 0);
}

CASE(with_no_idle_time_a_helper_ends_with_its_compile, 0) { check_in_child(switch_off); }

static void lose_helpers(void) {
    for (int round = 0; round < 2; round++) {
        const pid_t helper = start_helper();
        CHECK_EQ(kill(helper, SIGKILL), 0);
        AWAIT(state_of(helper) == 'Z' || !state_of(helper));
        check_compiles();
        CHECK_ERROR(compile_broken(aborting_ir), TG_ERROR_COMPILE, "Cannot select");
        CHECK_EQ(children(), 0);
        // In the second round the kernel reaps the helpers, so their exit status is lost.
        signal(SIGCHLD, SIG_IGN);
    }
}

CASE(a_helper_that_died_is_replaced_whatever_is_done_with_sigchld, 0) {
    check_in_child(lose_helpers);
}

static void *kill_soon(void *helper) {
    usleep(100000);
    kill(*(pid_t *)helper, SIGKILL);
    return NULL;
}

static void write_to_a_dying_helper(void) {
    enum { SIZE = 4 << 20 };
    pthread_t killer;
    pid_t helper = start_helper();
    signal(SIGPIPE, SIG_DFL);
    // A stopped helper reads nothing, so the source is only partly sent when the helper dies.
    CHECK_EQ(kill(helper, SIGSTOP), 0);
    const char *source = formatted("%s%*s", unique_ir(5), SIZE, "");
    CHECK_EQ(pthread_create(&killer, NULL, kill_soon, &helper), 0);
    check_answer(device, source, 5);
    pthread_join(killer, NULL);
}

CASE(a_helper_that_dies_while_being_written_to_raises_no_sigpipe, 0) {
    check_in_child(write_to_a_dying_helper);
}

static int channel[2];

static void send_pid(pid_t process) {
    CHECK_EQ(write(channel[1], &process, sizeof process), sizeof process);
}

static pid_t receive_pid(void) {
    pid_t process;
    CHECK_EQ(read(channel[0], &process, sizeof process), sizeof process);
    return process;
}

static void sleep_long(void) { sleep(120); }

static void exit_with_a_helper(void) { send_pid(start_helper()); }

static void fork_and_idle(void) {
    send_pid(start_helper());
    send_pid(start_child(sleep_long));
    sleep_long();
}

static void fork_and_compile(void) {
    send_pid(start_helper());
    send_pid(start_child(sleep_long));
    compile_broken(endless_ir);
}

// This process becomes a subreaper, so that it can get the exit status of orphaned helpers.
static void outlive_applications(void) {
    CHECK_EQ(prctl(PR_SET_CHILD_SUBREAPER, 1UL), 0);
    CHECK_EQ(pipe(channel), 0);
    check_in_child(exit_with_a_helper);
    CHECK_EQ(state_of(receive_pid()), 0);
    for (int busy = 0; busy <= 1; busy++) {
        const pid_t application = start_child(busy ? fork_and_compile : fork_and_idle);
        const pid_t helper = receive_pid(), socket_holder = receive_pid();
        int status;
        AWAIT(state_of(helper) == 'S' || busy);
        AWAIT(state_of(helper) == 'R' || !busy);
        CHECK_EQ(kill(application, SIGKILL), 0);
        CHECK_EQ(waitpid(application, NULL, 0), application);
        CHECK_EQ(waitpid(helper, &status, 0), helper);
        CHECK_EQ(kill(socket_holder, SIGKILL), 0);
        CHECK_EQ(waitpid(socket_holder, NULL, 0), socket_holder);
        CHECK_EQ(status, 0);
    }
}

CASE(a_helper_ends_with_its_host_even_if_a_fork_holds_its_socket, 0) {
    check_in_child(outlive_applications);
}

static void start_on_thread(unsigned index, void *helper) {
    (void)index;
    *(pid_t *)helper = start_helper();
}

static void outlive_thread(void) {
    pid_t helper;
    run_threads(1, start_on_thread, &helper);
    CHECK_EQ(start_helper(), helper);
}

CASE(a_helper_outlives_the_thread_that_started_it, 0) { check_in_child(outlive_thread); }

static void close_a_pipe(void) {
    char byte;
    CHECK_EQ(pipe2(channel, O_NONBLOCK), 0);
    start_helper();
    close(channel[1]);
    CHECK_EQ(read(channel[0], &byte, 1), 0);
}

CASE(a_helper_holds_none_of_the_hosts_descriptors, 0) { check_in_child(close_a_pipe); }

static void compile_many(unsigned index, void *unused) {
    (void)unused;
    for (int i = 0; i < 10; i++) {
        const int value = (int)index * 100 + i;
        check_answer(device, unique_ir(value), value);
        if (i == (int)index) {
            CHECK_ERROR(compile_broken(aborting_ir), TG_ERROR_COMPILE, "Cannot select");
        }
    }
}

CASE(threads_compile_at_once_and_get_their_own_results, 0) { run_threads(4, compile_many, NULL); }

static void *compile_endlessly(void *unused) {
    compile_broken(endless_ir);
    return unused;
}

static void compile_during_a_slow_compile(void) {
    pthread_t slow;
    const pid_t helper = start_helper();
    AWAIT(state_of(helper) == 'S');
    CHECK_EQ(pthread_create(&slow, NULL, compile_endlessly, NULL), 0);
    AWAIT(state_of(helper) == 'R');
    check_compiles();
    CHECK_EQ(children(), 2);
}

CASE(a_slow_compile_delays_neither_another_compile_nor_exit, 0) {
    check_in_child(compile_during_a_slow_compile);
}
