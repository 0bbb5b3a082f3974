// /dev/adsprpc-smd: the ioctls that create a process on the DSP, map its memory, and end it.

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "driver.h"

// The DSP identifies a process by the host's process id, so there is only one.
struct session *running_session;
enum dsp_moment planned_reset;

static void end_session(struct session *session, int result) {
    session->end_result = session->end_result ? session->end_result : result;
    qemu_stop(session);
    if (running_session == session) {
        running_session = NULL;
    }
    pthread_cond_broadcast(&state_changed);
}

// The driver really does return this errno as a positive number, so libc sees no failure.
void session_reset(struct session *session) { end_session(session, ECONNRESET); }

void session_release(struct session *session) {
    if (--session->references) {
        return;
    }
    end_session(session, -EBADF);
    if (session->stage >= RUNNING) {
        close(session->socket);
        close(session->kill_pipe);
    }
    for (struct library *library; (library = session->libraries); free(library)) {
        session->libraries = library->next;
    }
    free(session);
    counts.alive--;
}

void acquire_dsp(struct session *session) {
    while (session->is_busy) {
        pthread_cond_wait(&state_changed, &lock);
    }
    session->is_busy = true;
}

void release_dsp(struct session *session) {
    session->is_busy = false;
    pthread_cond_broadcast(&state_changed);
}

static int choose_dsp(struct session *session, uint32_t *channel) {
    if (session->stage != OPENED || *channel != COMPUTE_DSP) {
        return violation("GETINFO must come first, for channel 3; it has %u", *channel);
    }
    *channel = 1; // Reports that the DSP has an IOMMU.
    session->stage = DSP_SELECTED;
    return 0;
}

static int control(struct session *session, struct control *control) {
    if (session->stage != DSP_SELECTED || control->request != CONTROL_KALLOC) {
        return violation("CONTROL must follow GETINFO, as request 3; it is %u", control->request);
    }
    control->values[0] = 1;
    session->stage = CONTROL_DONE;
    return 0;
}

static bool shell_matches_descriptor(const struct init *init) {
    if (!init->file || !init->file_size || init->file_size > ion_size(init->file_descriptor)) {
        return false;
    }
    void *copy = zeroed(init->file_size);
    const bool is_same = pread(init->file_descriptor, copy, init->file_size, 0) > 0 &&
                         !memcmp(copy, init->file, init->file_size);
    free(copy);
    return is_same;
}

static int create_process(struct session *session, const struct init *init) {
    if (session->stage != DSP_SELECTED && session->stage != CONTROL_DONE) {
        return violation("INIT must follow GETINFO, once");
    }
    if (init->flags != INIT_CREATE || init->memory || init->memory_size) {
        return violation("INIT has flags %#x, or passes the caller's own memory", init->flags);
    }
    if (init->file_size >= SHELL_LIMIT) {
        return -EPERM;
    }
    if (!shell_matches_descriptor(init)) {
        return violation("INIT's shell is not the ION memory that its descriptor shares");
    }
    if (running_session) {
        return violation("INIT was called, but this process already has a session on the DSP");
    }
    const int result = qemu_start(session, init->file, init->file_size);
    if (!result) {
        session->stage = RUNNING;
        running_session = session;
        counts.sessions++;
    }
    return result;
}

static int map(struct session *session, struct map *map) {
    if (map->descriptor != -1 || map->flags != ADD_PAGES || map->host_address || !map->size ||
        map->size > UINT32_MAX) {
        return violation("MMAP of descriptor %d, flags %#x and %zu bytes is not for the DSP's heap",
                         map->descriptor, map->flags, map->size);
    }
    for (unsigned i = 0; i < MAX_HEAP_MAPPINGS; i++) {
        if (!session->heap_mappings[i].size) {
            map->dsp_address = 0xe0000000u + (i << 24);
            session->heap_mappings[i] = (struct unmap){map->dsp_address, map->size};
            return 0;
        }
    }
    return -ENOMEM;
}

static int unmap(struct session *session, const struct unmap *unmap) {
    for (struct unmap *mapping = session->heap_mappings;
         mapping < session->heap_mappings + MAX_HEAP_MAPPINGS; mapping++) {
        if (mapping->size && mapping->size == unmap->size &&
            mapping->dsp_address == unmap->dsp_address) {
            mapping->size = 0;
            return 0;
        }
    }
    return violation("MUNMAP of %zu bytes that MMAP did not return", unmap->size);
}

static int check_arguments(const struct invoke_attrs *call) {
    const uint32_t scalars = call->invoke.scalars, buffers = INS(scalars) + OUTS(scalars);
    const uint32_t count = buffers + HANDLES(scalars);
    if (scalars >> 29 || (count && !call->invoke.args) || (count > buffers && !call->descriptors)) {
        return violation("scalars %#x count arguments or descriptors that are missing", scalars);
    }
    for (uint32_t i = 0; i < count; i++) {
        const struct remote_arg arg = call->invoke.args[i];
        const int descriptor = call->descriptors ? call->descriptors[i] : -1;
        const uint32_t attributes = call->attributes ? call->attributes[i] : 0;
        if (i < buffers && ((arg.size && !arg.start) || descriptor > 0 || attributes)) {
            return violation("buffer %u of scalars %#x is not plain memory", i, scalars);
        }
        if (i >= buffers && (!ion_size(descriptor) || attributes != NO_ADDRESS || arg.start)) {
            return violation("argument %u of scalars %#x is not a whole ION buffer", i, scalars);
        }
        if (i >= buffers && !ion_map(descriptor)) {
            return -EPERM;
        }
    }
    return 0;
}

// For each host thread, the number of the session in which it has a matching DSP thread.
static pthread_key_t dsp_thread_key;

static void thread_ended(void *number) {
    pthread_mutex_lock(&lock);
    counts.orphans += running_session && (uintptr_t)number == counts.sessions;
    pthread_mutex_unlock(&lock);
}

__attribute__((constructor)) static void watch_threads(void) {
    pthread_key_create(&dsp_thread_key, thread_ended);
}

static int invoke(struct session *session, const struct invoke_attrs *call) {
    int result = check_arguments(call);
    if (result) {
        return result;
    }
    if (call->invoke.handle == PROCESS && call->invoke.scalars == END_THREAD) {
        return pthread_setspecific(dsp_thread_key, NULL);
    }
    pthread_setspecific(dsp_thread_key, (void *)(uintptr_t)counts.sessions);
    if (call->invoke.handle == PROCESS && call->invoke.scalars == EXIT) {
        end_session(session, DSP_ERROR(DSP_BAD_STATE));
        return 0;
    }
    if (call->invoke.handle == LISTENER) {
        return listener_invoke(session, &call->invoke);
    }
    acquire_dsp(session);
    result = session->end_result ? 0 : library_invoke(session, call);
    release_dsp(session);
    return session->end_result ? session->end_result : result;
}

int session_ioctl(struct session *session, unsigned long code, void *argument) {
    switch (code) {
    case RPC_GETINFO:
        return choose_dsp(session, argument);
    case RPC_CONTROL:
        return control(session, argument);
    case RPC_INIT:
        return create_process(session, argument);
    }
    if (session->stage < RUNNING) {
        return violation("ioctl %#lx came before INIT", code);
    }
    if (session->end_result) {
        return session->end_result;
    }
    switch (code) {
    case RPC_MMAP:
        return map(session, argument);
    case RPC_MUNMAP:
        return unmap(session, argument);
    case RPC_INVOKE:
        return invoke(session, &(struct invoke_attrs){.invoke = *(struct invoke *)argument});
    case RPC_INVOKE_ATTRS:
        return invoke(session, argument);
    }
    return violation("/dev/adsprpc-smd has no ioctl %#lx", code);
}

void dsp_sim_reset(enum dsp_moment moment) {
    pthread_mutex_lock(&lock);
    planned_reset = moment;
    if (moment == DSP_NOW && running_session) {
        session_reset(running_session);
    }
    pthread_mutex_unlock(&lock);
}
