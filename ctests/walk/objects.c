#include <pthread.h>

#include "walk.h"

enum { FREED_HANDLES = 32 };

// The library is never called under a table's lock, because a callback may run another step.
static struct table {
    pthread_mutex_t lock;
    struct slot {
        struct object object;
        unsigned frees_in_progress;
    } slots[MAX_OBJECTS];
    void *freed_handles[FREED_HANDLES];
    atomic_long unfreed;
} tables[KINDS];

// The tables are small, so that threads often pick the same object.
static const unsigned capacities[KINDS] = {
    [DEVICE] = 5, [BUFFER] = 64,   [KERNEL] = 16, [BINARY] = 4,  [QUEUE] = 12, [RECORDER] = 4,
    [SIGNAL] = 9, [TIMESTAMP] = 8, [GRAPH] = 8,   [TENSORS] = 3, [BUNDLE] = 3, [INSTANCE] = 4};

__attribute__((constructor)) static void make_locks(void) {
    for (unsigned kind = 0; kind < KINDS; kind++) {
        pthread_mutex_init(&tables[kind].lock, NULL);
    }
}

static struct table *lock(enum kind kind) {
    pthread_mutex_lock(&tables[kind].lock);
    return &tables[kind];
}

static void unlock(struct table *table) { pthread_mutex_unlock(&table->lock); }

// Returns the slot that holds `handle`, or a free slot if `handle` is NULL.
static struct slot *find(struct table *table, void *handle) {
    for (unsigned i = 0; i < capacities[table - tables]; i++) {
        if (table->slots[i].object.handle == handle) {
            return &table->slots[i];
        }
    }
    return NULL;
}

static struct object pick_shared(enum kind kind, unsigned traits, tg_device *device) {
    struct object chosen = {.kind = kind, .is_bad = true};
    struct table *table = lock(kind);
    for (unsigned i = 0, first = random_below(capacities[kind]); i < capacities[kind]; i++) {
        const struct object *object = &table->slots[(first + i) % capacities[kind]].object;
        if (object->handle && (object->traits & traits) == traits) {
            chosen = *object;
            if (!device || object->device == device) {
                break;
            }
        }
    }
    unlock(table);
    return chosen;
}

static void *stale_handle(enum kind kind) {
    struct table *table = lock(kind);
    void *handle = table->freed_handles[random_below(FREED_HANDLES)];
    unlock(table);
    return handle;
}

static void *handle_of_another_type(enum kind kind) {
    const enum kind other = (kind + 1 + random_below(KINDS - 1)) % KINDS;
    const bool are_queues =
        (kind == QUEUE || kind == RECORDER) && (other == QUEUE || other == RECORDER);
    return are_queues ? NULL : pick_shared(other, 0, NULL).handle;
}

static void *bad_handle(enum kind kind) {
    switch (random_below(6)) {
    case 0:
        return NULL;
    case 1:
        return ONE_OF(void *, (void *)1, (void *)UINTPTR_MAX, tables, (void *)any_bits());
    case 2:
    case 3:
        return handle_of_another_type(kind);
    default:
        return stale_handle(kind);
    }
}

struct object pick(enum kind kind, unsigned traits, tg_device *device) {
    if ((kind == QUEUE || kind == RECORDER) && !traits && should_corrupt()) {
        kind = kind == QUEUE ? RECORDER : QUEUE;
    }
    struct object object = pick_shared(kind, traits, should_corrupt() ? NULL : device);
    if (generator.mode == BAD_HANDLES ? !one_in(3) : should_corrupt() && one_in(4)) {
        object.handle = bad_handle(kind);
        object.is_bad = true;
    }
    return object;
}

struct object any(enum kind kind) { return pick(kind, 0, NULL); }

struct object made_from(struct object parent, enum kind kind) {
    tables[kind].unfreed++;
    CHECK(new_handle());
    return (struct object){.handle = new_handle(),
                           .kind = kind,
                           .is_private = true,
                           .device = parent.device,
                           .base = parent.base};
}

void share(struct object object) {
    object.is_private = false;
    for (;;) {
        struct table *table = lock(object.kind);
        const bool is_shared = find(table, object.handle);
        struct slot *slot = is_shared ? NULL : find(table, NULL);
        struct slot *victim = &table->slots[random_below(capacities[object.kind])];
        const struct object evicted = victim->object;
        if (!is_shared && !slot && evicted.traits & IS_DEFAULT) {
            slot = victim;
        }
        if (slot) {
            *slot = (struct slot){object, 0};
        }
        unlock(table);
        // A default queue has one handle, however often it is asked for.
        if (is_shared && !(object.traits & IS_DEFAULT)) {
            FAIL("the handle %p was given twice", object.handle);
        }
        if (slot || is_shared) {
            return;
        }
        discard(evicted);
    }
}

void share_buffer(struct object buffer) {
    tg_buffer_info info = {.struct_size = sizeof info};
    CHECK(CALL(tg_buffer_query, use(buffer), &info));
    buffer.size = info.size;
    if (info.size >= 4 && (info.device_address | info.offset) % 4 == 0) {
        buffer.traits |= HAS_WORD;
    }
    share(buffer);
}

static void unshare_handle(enum kind kind, void *handle) {
    struct table *table = lock(kind);
    struct slot *slot = find(table, handle);
    if (slot) {
        *slot = (struct slot){0};
    }
    unlock(table);
}

static void mark_freed(enum kind kind, void *handle) {
    unshare_handle(kind, handle);
    struct table *table = lock(kind);
    table->freed_handles[random_below(FREED_HANDLES)] = handle;
    unlock(table);
}

static void count_frees(struct object object, int change) {
    struct table *table = lock(object.kind);
    struct slot *slot = object.is_bad ? NULL : find(table, object.handle);
    if (slot) {
        slot->frees_in_progress += change;
    }
    unlock(table);
}

void begin_free(struct object object) { count_frees(object, 1); }

void finish_free(struct object object) {
    if (object.is_bad) {
        return;
    }
    if (last_status() != TG_OK) {
        // Another free has won the race. It may be on this thread, in the call that is running this
        // callback.
        const bool has_lost = last_status() == TG_ERROR_INVALID_HANDLE;
        has_lost ? unshare_handle(object.kind, object.handle) : count_frees(object, -1);
        return;
    }
    CHECK(!(object.traits & IS_DEFAULT));
    tables[object.kind].unfreed--;
    mark_freed(object.kind, object.handle);
    if (object.queue) {
        mark_freed(QUEUE, object.queue);
    }
}

bool may_be_freed(struct object object) {
    if (object.is_private) {
        return false;
    }
    if (object.traits & IS_DEFAULT) {
        return may_be_freed((struct object){.handle = object.device, .kind = DEVICE});
    }
    struct table *table = lock(object.kind);
    const struct slot *slot = find(table, object.handle);
    const bool is_freed_or_freeing = !slot || slot->frees_in_progress > 0;
    unlock(table);
    return is_freed_or_freeing;
}

static bool call_free(enum kind kind, void *handle) {
    switch (kind) {
    case DEVICE:
        return CALL(tg_device_close, handle);
    case BUFFER:
        return CALL(tg_free, handle);
    case KERNEL:
        return CALL(tg_kernel_free, handle);
    case BINARY:
        return CALL(tg_binary_free, handle);
    case SIGNAL:
        return CALL(tg_signal_free, handle);
    case TIMESTAMP:
        return CALL(tg_timestamp_free, handle);
    case GRAPH:
        return CALL(tg_graph_free, handle);
    case TENSORS:
        return CALL(tg_tensors_free, handle);
    case BUNDLE:
        return CALL(tg_bundle_free, handle);
    case INSTANCE:
        return CALL(tg_instance_free, handle);
    default:
        return CALL(tg_queue_free, handle);
    }
}

void discard(struct object object) {
    // Queues may be waiting for each other on this signal. Once it is freed, the ticker cannot end
    // those waits.
    const unsigned both = SET_BY_QUEUES | AWAITED_BY_QUEUES;
    if (!object.is_bad && (object.traits & both) == both) {
        CALL(tg_signal_set, use(object), UINT64_MAX);
    }
    begin_free(object);
    call_free(object.kind, use_or_null(object));
    finish_free(object);
}

unsigned list_objects(enum kind kind, struct object objects[MAX_OBJECTS]) {
    unsigned count = 0;
    struct table *table = lock(kind);
    for (unsigned i = 0; i < capacities[kind]; i++) {
        if (table->slots[i].object.handle) {
            objects[count++] = table->slots[i].object;
        }
    }
    unlock(table);
    return count;
}

void check_each_was_freed_once(void) {
    for (unsigned kind = 0; kind < KINDS; kind++) {
        if (tables[kind].unfreed) {
            FAIL("objects of kind %u: %ld more were made than freed", kind,
                 tables[kind].unfreed + 0);
        }
    }
}
