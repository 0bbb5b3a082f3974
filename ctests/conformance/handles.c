// Handles are checked, and objects outlive their handles for as long as they are needed.

#include "harness.h"

enum kind { DEVICE, BUFFER, KERNEL, BINARY, QUEUE, SIGNAL, TIMESTAMP, GRAPH, TENSORS, KINDS };

// TENSORS comes last, so that it can be left out when there is no DISK device to open them with.
static enum kind available_kinds(void) { return device_has(FILES) ? KINDS : TENSORS; }

static void *make_tensors(void) {
    tg_tensors *tensors;
    // The smallest safetensors file: an 8-byte length, then an empty JSON header.
    CHECK_OK(tg_tensors_open(new_file("\2\0\0\0\0\0\0\0{}", 10), &tensors));
    return own_tensors(tensors);
}

static void *new_handle(enum kind kind) {
    switch (kind) {
    case DEVICE:
        return open_device(device_name);
    case BUFFER:
        return zeros(4);
    case KERNEL:
        return new_kernel("nothing");
    case BINARY:
        return new_binary(arithmetic_kernels);
    case QUEUE:
        return new_queue();
    case SIGNAL:
        return new_signal();
    case TIMESTAMP:
        return new_timestamp(default_queue);
    case GRAPH:
        return end_recording(new_recorder());
    default:
        return make_tensors();
    }
}

static tg_status use_handle(enum kind kind, void *handle) {
    switch (kind) {
    case DEVICE:
        return tg_sync(handle);
    case BUFFER:
        return tg_write(handle, 0, "x", 1);
    case KERNEL:
        return tg_launch(NULL, handle, NULL, NULL, 0);
    case BINARY:
        return tg_binary_query(handle, &(tg_binary_info){.struct_size = sizeof(tg_binary_info)});
    case QUEUE:
        return tg_queue_sync(handle);
    case SIGNAL:
        return tg_signal_set(handle, 1);
    case TIMESTAMP:
        return tg_timestamp_elapsed(handle, handle, TG_FOREVER, &(int64_t){0});
    case GRAPH:
        return tg_graph_launch(NULL, handle, NULL, 0);
    default:
        return tg_tensors_query(handle, &(tg_tensors_info){.struct_size = sizeof(tg_tensors_info)});
    }
}

static tg_status free_handle(enum kind kind, void *handle) {
    switch (kind) {
    case DEVICE:
        return tg_device_close(handle);
    case BUFFER:
        return tg_free(handle);
    case KERNEL:
        return tg_kernel_free(handle);
    case BINARY:
        return tg_binary_free(handle);
    case QUEUE:
        return tg_queue_free(handle);
    case SIGNAL:
        return tg_signal_free(handle);
    case TIMESTAMP:
        return tg_timestamp_free(handle);
    case GRAPH:
        return tg_graph_free(handle);
    default:
        return tg_tensors_free(handle);
    }
}

#define CHECK_INVALID(call) CHECK_STATUS(call, TG_ERROR_INVALID_HANDLE)

CASE(a_freed_handle_stays_invalid_when_its_slot_is_reused, KERNELS) {
    for (enum kind kind = 0; kind < available_kinds(); kind++) {
        void *stale = new_handle(kind);
        CHECK_OK(free_handle(kind, stale));
        CHECK_ERROR(use_handle(kind, stale), TG_ERROR_INVALID_HANDLE, "freed");
        void *successor = new_handle(kind);
        CHECK_INVALID(use_handle(kind, stale));
        CHECK_INVALID(free_handle(kind, stale));
        CHECK_OK(use_handle(kind, successor));
    }
}

CASE(a_stale_handle_stays_invalid_after_many_reuses_of_its_slot, LARGE) {
    tg_buffer *stale = zeros(4), *buffer;
    CHECK_OK(tg_free(stale));
    for (int i = 0; i < 70000; i++) {
        CHECK_OK(tg_alloc(device, 4, NULL, &buffer));
        CHECK(buffer != stale);
        CHECK_OK(tg_free(buffer));
    }
}

CASE(a_null_handle_may_be_freed_but_not_used, ANY_DEVICE) {
    for (enum kind kind = 0; kind < KINDS; kind++) {
        CHECK_OK(free_handle(kind, NULL));
        CHECK_ERROR(use_handle(kind, NULL), TG_ERROR_INVALID_HANDLE, "NULL");
    }
}

CASE(a_made_up_handle_is_invalid, ANY_DEVICE) {
    const uintptr_t values[] = {1,
                                4096,
                                0xdeadbeef,
                                UINTPTR_MAX,
                                UINTPTR_MAX / 3,
                                (uintptr_t)scratch(64),
                                (uintptr_t)&device};
    for (enum kind kind = 0; kind < KINDS; kind++) {
        for (size_t i = 0; i < COUNT(values); i++) {
            CHECK_INVALID(use_handle(kind, (void *)values[i]));
            CHECK_INVALID(free_handle(kind, (void *)values[i]));
        }
    }
}

CASE(a_handle_with_any_bit_flipped_does_not_free_its_object, ANY_DEVICE) {
    // No other signal exists, so a handle with one bit flipped cannot be another valid signal.
    tg_signal *signal = new_signal();
    for (int bit = 0; bit < 64; bit++) {
        CHECK_INVALID(tg_signal_free((tg_signal *)((uintptr_t)signal ^ (uintptr_t)1 << bit)));
    }
    CHECK_OK(tg_signal_set(signal, 1));
}

CASE(a_handle_of_the_wrong_kind_is_invalid_and_unharmed, KERNELS) {
    for (enum kind kind = 0; kind < available_kinds(); kind++) {
        void *handle = new_handle(kind);
        for (enum kind wrong = (kind + 1) % KINDS; wrong != kind; wrong = (wrong + 1) % KINDS) {
            CHECK_INVALID(use_handle(wrong, handle));
            CHECK_INVALID(free_handle(wrong, handle));
        }
        CHECK_OK(use_handle(kind, handle));
    }
    CHECK_ERROR(use_handle(BUFFER, new_handle(KERNEL)), TG_ERROR_INVALID_HANDLE, "buffer",
                "kernel");
}

CASE(every_handle_of_a_call_is_checked, KERNELS) {
    tg_buffer *buffer = zeros(4), *freed = zeros(4);
    tg_queue *freed_queue = new_queue();
    tg_signal *signal = new_signal(), *freed_signal = new_signal();
    tg_kernel *store = new_kernel("store");
    CHECK_OK(tg_free(freed));
    CHECK_OK(tg_queue_free(freed_queue));
    CHECK_OK(tg_signal_free(freed_signal));
    CHECK_ERROR(launch_with(NULL, store, freed, 1), TG_ERROR_INVALID_HANDLE, "argument 0");
    CHECK_INVALID(launch_with(freed_queue, store, buffer, 1));
    CHECK_INVALID(tg_copy(freed_queue, buffer, 0, buffer, 0, 4));
    CHECK_INVALID(tg_copy(NULL, freed, 0, buffer, 0, 4));
    CHECK_INVALID(tg_copy(NULL, buffer, 0, freed, 0, 0));
    CHECK_INVALID(tg_fill(freed_queue, buffer, 0, 4, "x", 1));
    CHECK_INVALID(tg_queue_signal(freed_queue, signal, 1));
    CHECK_INVALID(tg_queue_signal(default_queue, freed_signal, 1));
    CHECK_INVALID(tg_queue_wait(default_queue, freed_signal, 1));
    CHECK_INVALID(tg_graph_launch(freed_queue, new_handle(GRAPH), NULL, 0));
    CHECK_INVALID(tg_map(device, freed, NULL, &freed));
    CHECK_INVALID(tg_kernel_load(device, NULL, "store", &store));
    CHECK_EQ(first_i32(buffer), 0);
}

CASE(the_default_queue_is_borrowed_and_ends_with_its_device, ANY_DEVICE) {
    CHECK(queue_of(device) == default_queue);
    CHECK_REFUSED(tg_queue_free(default_queue), "borrowed");
    CHECK_OK(tg_queue_sync(default_queue));
    CHECK_OK(tg_device_close(device));
    CHECK_INVALID(tg_queue_sync(default_queue));
}

// Queues a launch, then frees the five handles that it uses before it can run. `permutation`, from
// 0 to 119, selects the order of the frees.
static void check_freeing_order(unsigned permutation) {
    tg_device *owner = open_device(device_name);
    tg_buffer *base = allocate_on(owner, 4, 0), *view = new_view(base, 0, 4);
    tg_buffer *out = allocate_on(owner, 4, TG_MEM_ZERO);
    tg_kernel *move = compile_on(owner, arithmetic_kernels, "move");
    tg_signal *done = new_signal();
    tg_queue *queue;
    CHECK_OK(tg_write(base, 0, "kept", 4));
    CHECK_OK(tg_queue_create(owner, &queue));
    struct gate *gate = keep_busy(queue);
    CHECK_OK(tg_launch(queue, move, NULL, ARGS(tg_arg_buffer(out), tg_arg_buffer(view))));
    CHECK_OK(tg_queue_signal(queue, done, 1));
    struct {
        enum kind kind;
        void *handle;
    } remaining[] = {
        {DEVICE, owner}, {BUFFER, base}, {BUFFER, view}, {KERNEL, move}, {QUEUE, queue}};
    for (unsigned count = COUNT(remaining); count > 0; permutation /= count--) {
        CHECK_OK(free_handle(remaining[permutation % count].kind,
                             remaining[permutation % count].handle));
        remaining[permutation % count] = remaining[count - 1];
    }
    open_gate(gate);
    CHECK_OK(tg_signal_wait(done, 1, TG_FOREVER));
    CHECK_CONTENTS(out, "kept", 4);
}

CASE(handles_may_be_freed_in_any_order_while_work_is_queued, KERNELS) {
    for (unsigned permutation = 0; permutation < 5 * 4 * 3 * 2; permutation++) {
        check_freeing_order(permutation);
    }
}

CASE(the_objects_of_a_closed_device_stay_usable, KERNELS) {
    tg_buffer *number = zeros(4);
    tg_kernel *append = new_kernel("append_digit");
    tg_queue *queue = new_queue();
    CHECK_OK(tg_device_close(device));
    CHECK_OK(launch_with(queue, append, number, 1));
    CHECK_OK(tg_queue_sync(queue));
    CHECK_OK(launch_with(NULL, append, new_view(number, 0, 4), 2));
    CHECK_EQ(first_i32(number), 12);
}
