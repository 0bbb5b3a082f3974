// The processor: a qemu-hexagon for each session, which runs the shell that INIT was given.

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "driver.h"

static bool transfer(int socket, bool is_sending, const void *bytes, size_t size) {
    for (size_t done = 0; done < size;) {
        char *rest = (char *)bytes + done;
        const ssize_t step = is_sending ? send(socket, rest, size - done, MSG_NOSIGNAL)
                                        : recv(socket, rest, size - done, 0);
        if (step <= 0 && (!step || errno != EINTR)) {
            return false;
        }
        done += step > 0 ? step : 0;
    }
    return true;
}

static pid_t spawn(int socket, int shell, int kill_pipe) {
    char path[40];
    snprintf(path, sizeof path, "/proc/self/fd/%d", shell);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, socket, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, shell, shell);
    posix_spawn_file_actions_adddup2(&actions, kill_pipe, kill_pipe);
    char *const argv[] = {"qemu-hexagon", path, NULL}, *const empty_environment[] = {NULL};
    pid_t qemu;
    const int error = posix_spawnp(&qemu, argv[0], &actions, NULL, argv, empty_environment);
    posix_spawn_file_actions_destroy(&actions);
    if (error) {
        violation("qemu-hexagon cannot be started");
        return 0;
    }
    // The pipe closes when this process ends, and that kills even a kernel that never returns.
    // PR_SET_PDEATHSIG would not work, because it fires when the thread that called INIT ends.
    fcntl(kill_pipe, F_SETOWN, qemu);
    fcntl(kill_pipe, F_SETSIG, SIGKILL);
    fcntl(kill_pipe, F_SETFL, O_ASYNC);
    return qemu;
}

int qemu_start(struct session *session, const void *shell, size_t size) {
    int sockets[2] = {-1, -1}, kill_pipe[2] = {-1, -1};
    const int file = memfd_create("stand-in shell", MFD_CLOEXEC);
    if (write(file, shell, size) == (ssize_t)size && !pipe2(kill_pipe, O_CLOEXEC) &&
        !socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets)) {
        session->qemu = spawn(sockets[1], file, kill_pipe[0]);
    }
    close(file);
    close(sockets[1]);
    close(kill_pipe[0]);
    session->socket = sockets[0];
    session->kill_pipe = kill_pipe[1];
    if (session->qemu && transfer(sockets[0], false, &session->imports, sizeof session->imports)) {
        return 0;
    }
    qemu_stop(session);
    close(sockets[0]);
    close(kill_pipe[1]);
    return DSP_ERROR(DSP_FAILED);
}

void qemu_stop(struct session *session) {
    if (session->qemu) {
        kill(session->qemu, SIGKILL);
        while (waitpid(session->qemu, NULL, 0) < 0 && errno == EINTR) {
        }
        session->qemu = 0;
    }
}

bool qemu_command(struct session *session, const struct shell_command *shell_command,
                  const struct remote_arg *args, struct shell_reply *shell_reply) {
    const uint32_t ins = shell_command->kind == FILL ? 1 : INS(shell_command->scalars);
    const int socket = session->socket;
    pthread_mutex_unlock(&lock);
    bool is_alive = transfer(socket, true, shell_command, sizeof *shell_command);
    for (uint32_t i = 0; i < ins; i++) {
        is_alive = is_alive && transfer(socket, true, args[i].start, args[i].size);
    }
    is_alive = is_alive && transfer(socket, false, shell_reply, sizeof *shell_reply);
    for (uint32_t i = ins; i < ins + OUTS(shell_command->scalars); i++) {
        is_alive = is_alive && transfer(socket, false, args[i].start, args[i].size);
    }
    pthread_mutex_lock(&lock);
    if (!is_alive && !session->end_result) {
        fputs("stand-in: fault: the DSP crashed, and is reset\n", stderr);
        session_reset(session);
    }
    return is_alive;
}
