// Bundles, written with the device's own code and run on it.

#include <pthread.h>

#include "harness.h"

// `run` appends the digit 1 + d to the state, and moves the state to y and the weight to z by way
// of the arena. `echo` moves x to y. `run_swap` exchanges the two halves of x into y.
static const char manifest[] =
    "{'modules': [{'binaries': [0]}], 'tensors': ["
    "{'name': 'd', 'role': 'variable', 'function': 0, 'dtype': 'I64', 'range': [0, 8]},"
    "{'name': 'y', 'role': 'output', 'function': 0, 'dtype': 'I32'},"
    "{'name': 'z', 'role': 'output', 'function': 0, 'dtype': 'I32'},"
    "{'name': 'number', 'role': 'state', 'dtype': 'I32', 'data': 1},"
    "{'name': 'count', 'role': 'state', 'dtype': 'I32'},"
    "{'name': 'w', 'role': 'weight', 'dtype': 'I32', 'shape': [1, 1], 'data': 2},"
    "{'role': 'arena', 'dtype': 'U8', 'shape': [1024]},"
    "{'name': 'x', 'role': 'input', 'function': 1, 'dtype': 'I32'},"
    "{'name': 'y', 'role': 'output', 'function': 1, 'dtype': 'I32'},"
    "{'name': 'x', 'role': 'input', 'function': 2, 'dtype': 'I16', 'shape': [2]},"
    "{'name': 'y', 'role': 'output', 'function': 2, 'dtype': 'I16', 'shape': [2]}], 'functions': ["
    "{'name': 'run', 'expressions': [['add', 1, {'variable': 0}]], 'commands': ["
    "{'launch': {'module': 0, 'entry': 'append_digit', 'groups': [1],"
    "  'args': [{'tensor': [3, 0]}, {'i32': {'expression': 0}}]}},"
    "{'launch': {'module': 0, 'entry': 'add', 'groups': [1],"
    "  'args': [{'tensor': [4, 0]}, {'i32': {'variable': 0}}]}},"
    "{'copy': {'to': [1, 0], 'from': [3, 0], 'size': 4}},"
    "{'launch': {'module': 0, 'entry': 'move', 'groups': [1],"
    "  'args': [{'tensor': [6, 512]}, {'tensor': [5, 0]}]}},"
    "{'copy': {'to': [2, 0], 'from': [6, 512], 'size': 4}}]},"
    "{'name': 'echo', 'commands': [{'launch': {'module': 0, 'entry': 'move', 'groups': [1],"
    "  'args': [{'tensor': [8, 0]}, {'tensor': [7, 0]}]}}]},"
    "{'name': 'swap', 'commands': [{'copy': {'to': [10, 0], 'from': [9, 2], 'size': 2}},"
    "{'copy': {'to': [10, 2], 'from': [9, 0], 'size': 2}}]}]}";

// Writes the bundle of `manifest` with this initial state and weight, and returns its path. The
// manifest uses single quotes for legibility, which are replaced here.
static const char *write_bundle(int32_t state, int32_t weight) {
    char *json = formatted("%s", manifest);
    for (char *quote = json; (quote = strchr(quote, '\''));) {
        *quote = '"';
    }
    tg_binary_info code = {.struct_size = sizeof code};
    CHECK_OK(tg_binary_query(new_binary(arithmetic_kernels), &code));
    tg_buffer *blobs[] = {upload(code.bytes, code.size), upload(&state, 4), upload(&weight, 4)};
    const char *path = new_file("", 0);
    CHECK_OK(tg_bundle_write(path, json, blobs, COUNT(blobs)));
    return path;
}

static tg_bundle *load_bundle(const char *path, uint32_t flags) {
    tg_bundle *bundle;
    const tg_bundle_options options = {.struct_size = sizeof options, .flags = flags};
    CHECK_OK(tg_bundle_load(device, path, &options, &bundle));
    return own_bundle(bundle);
}

static tg_bundle *new_bundle(void) { return load_bundle(write_bundle(7, 42), 0); }

static tg_buffer *instance_buffer(tg_instance *instance, const char *function, const char *name) {
    tg_buffer *buffer;
    CHECK_OK(tg_instance_buffer(instance, function, name, &buffer));
    return own_buffer(buffer);
}

// Runs the function "run", which appends the digit `d + 1` to the state, and returns the new state.
static int32_t run(tg_instance *instance, int32_t d) {
    CHECK_OK(tg_instance_bind(instance, "run", "d", tg_arg_i32(d)));
    CHECK_OK(tg_instance_run(NULL, instance, "run"));
    return first_i32(instance_buffer(instance, "run", "y"));
}

static tg_buffer_info weight_of(tg_instance *instance) {
    tg_buffer_info info = {.struct_size = sizeof info};
    CHECK_OK(tg_buffer_query(instance_buffer(instance, NULL, "w"), &info));
    return info;
}

CASE(a_weight_can_be_read_and_copied_but_not_changed, KERNELS | FILES) {
    tg_instance *instance = new_instance(new_bundle());
    tg_buffer *weight = instance_buffer(instance, NULL, "w"), *copy = zeros(4);
    CHECK(weight_of(instance).flags & TG_BUFFER_READ_ONLY);
    CHECK_REFUSED(tg_write(weight, 0, &(int32_t){43}, 4), "read-only");
    CHECK_REFUSED(tg_copy(NULL, weight, 0, copy, 0, 4), "read-only");
    CHECK_REFUSED(
        tg_launch(NULL, new_kernel("add"), NULL, ARGS(tg_arg_buffer(weight), tg_arg_i32(1))),
        "read-only");
    CHECK_OK(tg_copy(NULL, copy, 0, weight, 0, 4));
    CHECK_EQ(first_i32(copy), 42);
    CHECK_EQ(first_i32(weight), 42);
}

CASE(instances_of_a_bundle_share_weights_keep_their_own_state_and_reset, KERNELS | FILES) {
    tg_bundle *bundle = new_bundle();
    tg_instance *first = new_instance(bundle), *second = new_instance(bundle);
    CHECK_OK(tg_bundle_free(bundle));
    CHECK_EQ(run(first, 0), 71);
    CHECK_EQ(run(second, 8), 79);
    CHECK_EQ(run(first, 2), 713);
    CHECK_EQ(first_i32(instance_buffer(first, NULL, "count")), 2);
    CHECK_OK(tg_instance_reset(NULL, first));
    CHECK_EQ(first_i32(instance_buffer(first, NULL, "count")), 0);
    CHECK_EQ(run(first, 1), 72);
    CHECK_EQ(first_i32(instance_buffer(first, "run", "z")), 42);
    const tg_buffer_info first_weight = weight_of(first), second_weight = weight_of(second);
    CHECK(first_weight.host_pointer || first_weight.device_address || first_weight.native);
    CHECK(first_weight.host_pointer == second_weight.host_pointer &&
          first_weight.device_address == second_weight.device_address);
    CHECK(first_weight.native == second_weight.native &&
          first_weight.offset == second_weight.offset);
    CHECK_EQ(run(second, 0), 791);
    CHECK_EQ(first_i32(instance_buffer(second, "run", "z")), 42);
}

CASE(a_run_uses_what_was_bound_when_it_was_queued, KERNELS | FILES) {
    tg_instance *instance = new_instance(new_bundle());
    tg_queue *queue = new_queue();
    tg_buffer *outputs[] = {zeros(4), zeros(4)};
    tg_signal *blocker = block_queue(queue);
    for (int32_t i = 0; i < 2; i++) {
        tg_buffer *x = upload(&(int32_t){5 + i}, 4);
        CHECK_OK(tg_instance_bind(instance, "echo", "x", tg_arg_buffer(x)));
        CHECK_OK(tg_instance_bind(instance, "echo", "y", tg_arg_buffer(outputs[i])));
        CHECK_OK(tg_free(x));
        CHECK_OK(tg_instance_run(queue, instance, "echo"));
    }
    CHECK_OK(tg_instance_free(instance));
    unblock(blocker);
    CHECK_OK(tg_queue_sync(queue));
    CHECK_EQ(first_i32(outputs[0]), 5);
    CHECK_EQ(first_i32(outputs[1]), 6);
}

CASE(a_wrong_binding_or_run_is_refused_by_name, KERNELS | FILES) {
    tg_instance *instance = new_instance(new_bundle());
    const tg_arg foreign = tg_arg_buffer(allocate_on(open_device("CPU"), 4, 0));
    CHECK_REFUSED(tg_instance_run(NULL, instance, "echo"), "echo", "nothing is bound to \"x\"");
    CHECK_REFUSED(tg_instance_run(NULL, instance, NULL), "which", "run", "echo");
    CHECK_ERROR(tg_instance_run(NULL, instance, "walk"), TG_ERROR_NOT_FOUND, "walk", "echo");
    CHECK_ERROR(tg_instance_bind(instance, "run", "x", foreign), TG_ERROR_NOT_FOUND, "\"d\"");
    CHECK_REFUSED(tg_instance_bind(instance, "run", "d", tg_arg_i64(9)), "\"d\"", "0 to 8");
    CHECK_REFUSED(tg_instance_bind(instance, "run", "d", foreign), "variable");
    CHECK_REFUSED(tg_instance_bind(instance, "echo", "x", tg_arg_i32(1)), "takes a buffer");
    CHECK_REFUSED(tg_instance_bind(instance, "echo", "x", foreign), "another device");
    CHECK_REFUSED(tg_instance_bind(instance, "echo", "x", tg_arg_buffer(zeros(3))), "I32",
                  "3 bytes");
    CHECK_EQ(run(instance, 3), 74);
}

CASE(a_bundle_lists_its_functions_and_tensors, KERNELS | FILES) {
    tg_bundle *bundle = new_bundle();
    tg_bundle_info info = {.struct_size = sizeof info};
    tg_bundle_tensor_info tensor = {.struct_size = sizeof tensor};
    CHECK_OK(tg_bundle_query(bundle, &info));
    CHECK(info.function_count == 3 && info.tensor_count == 11);
    CHECK_TEXT(info.functions[1], "echo");
    CHECK_OK(tg_bundle_describe(bundle, 0, &tensor));
    CHECK(tensor.role == TG_ROLE_VARIABLE && tensor.min == 0 && tensor.max == 8);
    CHECK_TEXT(tensor.function, "run");
    CHECK_OK(tg_bundle_describe(bundle, 5, &tensor));
    CHECK(tensor.role == TG_ROLE_WEIGHT && !tensor.function && tensor.dtype == TG_DTYPE_I32);
    CHECK(tensor.rank == 2 && tensor.shape[1] == 1 && tensor.size == 4);
    CHECK_TEXT(tensor.name, "w");
    CHECK_REFUSED(tg_bundle_describe(bundle, 11, &tensor), "11");
}

CASE(a_loaded_bundle_no_longer_depends_on_its_file, KERNELS | FILES) {
    for (uint32_t flags = 0; flags <= TG_BUNDLE_TRUST_WEIGHTS; flags++) {
        const char *path = write_bundle(7, 42);
        tg_bundle *bundle = load_bundle(path, flags);
        resize_file(path, 0);
        tg_instance *instance = new_instance(bundle);
        CHECK_EQ(run(instance, 0), 71);
        CHECK_OK(tg_instance_reset(NULL, instance));
        CHECK_EQ(run(instance, 1), 72);
        CHECK_EQ(first_i32(instance_buffer(instance, "run", "z")), 42);
    }
}

CASE(a_bundle_runs_with_mapped_weights, KERNELS | FILES) {
    tg_instance *instance = new_instance(load_bundle(write_bundle(3, 5), TG_BUNDLE_MAP_WEIGHTS));
    CHECK_EQ(run(instance, 0), 31);
    CHECK_EQ(first_i32(instance_buffer(instance, "run", "z")), 5);
}

// Queues a run that appends `digit` to the instance's state.
static tg_status queue_append(tg_queue *queue, tg_instance *instance, int32_t digit) {
    const tg_binding d = {"d", tg_arg_i32(digit - 1)};
    return tg_instance_run_with(queue, instance, "run", &d, 1);
}

CASE(runs_and_resets_of_an_instance_keep_their_order_across_queues, KERNELS | FILES) {
    tg_instance *instance = new_instance(new_bundle());
    tg_queue *first = new_queue(), *second = new_queue();
    tg_signal *blocker = block_queue(first);
    CHECK_OK(queue_append(first, instance, 9));
    CHECK_OK(tg_instance_reset(second, instance));
    CHECK_OK(queue_append(second, instance, 1));
    CHECK_OK(queue_append(first, instance, 2));
    CHECK_OK(queue_append(NULL, instance, 3));
    unblock(blocker);
    CHECK_EQ(first_i32(instance_buffer(instance, "run", "y")), 7123);
    // With no queue blocked, a GPU driver orders these runs on the device.
    CHECK_OK(queue_append(second, instance, 4));
    CHECK_OK(queue_append(first, instance, 5));
    CHECK_OK(queue_append(NULL, instance, 6));
    CHECK_EQ(first_i32(instance_buffer(instance, "run", "y")), 7123456);
}

CASE(a_run_that_a_failed_queue_skips_neither_blocks_nor_reorders_the_others, KERNELS | FILES) {
    tg_instance *instance = new_instance(new_bundle());
    tg_queue *slow = new_queue(), *failing = new_queue();
    tg_signal *blocker = block_queue(slow), *before_failure = block_queue(failing);
    CHECK_OK(queue_append(slow, instance, 1));
    queue_failure(failing);
    CHECK_OK(queue_append(failing, instance, 2));
    unblock(before_failure);
    CHECK_EQ(tg_queue_sync(failing), TG_ERROR_IO);
    CHECK_OK(tg_queue_reset(failing));
    CHECK_OK(queue_append(NULL, instance, 3));
    CHECK_EQ(tg_queue_sync_timeout(default_queue, SHORT_TIMEOUT), TG_ERROR_TIMEOUT);
    unblock(blocker);
    CHECK_EQ(first_i32(instance_buffer(instance, "run", "y")), 713);
}

// One thread's queue and buffers. The thread sends the values from `base` upwards.
struct caller {
    tg_instance *instance;
    tg_queue *queue;
    tg_buffer *x, *y;
    int32_t base, wrong_results;
};

static void *call_echo(void *argument) {
    struct caller *caller = argument;
    const tg_binding bindings[] = {{"x", tg_arg_buffer(caller->x)},
                                   {"y", tg_arg_buffer(caller->y)}};
    for (int32_t x = caller->base, y = -1; x < caller->base + 20; x++) {
        caller->wrong_results +=
            tg_write(caller->x, 0, &x, 4) ||
            tg_instance_run_with(caller->queue, caller->instance, "echo", bindings, 2) ||
            tg_queue_sync(caller->queue) || tg_read(caller->y, 0, &y, 4) || y != x;
    }
    return NULL;
}

CASE(threads_that_share_an_instance_get_their_own_answers, KERNELS | FILES) {
    tg_instance *instance = new_instance(new_bundle());
    struct caller callers[4];
    pthread_t threads[4];
    for (int32_t i = 0; i < 4; i++) {
        callers[i] = (struct caller){instance, new_queue(), zeros(4), zeros(4), 1000 * i, 0};
    }
    for (int i = 0; i < 4; i++) {
        CHECK_EQ(pthread_create(&threads[i], NULL, call_echo, &callers[i]), 0);
    }
    for (int i = 0; i < 4; i++) {
        pthread_join(threads[i], NULL);
    }
    CHECK_EQ(callers[0].wrong_results + callers[1].wrong_results + callers[2].wrong_results +
                 callers[3].wrong_results,
             0);
    CHECK_REFUSED(tg_instance_run(NULL, instance, "echo"), "nothing is bound to \"x\"");
    const tg_binding twice[] = {{"d", tg_arg_i32(1)}, {"d", tg_arg_i32(2)}};
    CHECK_REFUSED(tg_instance_run_with(NULL, instance, "run", twice, 2), "\"d\"", "twice");
}

static void run_swap(tg_instance *instance, tg_buffer *x, tg_buffer *y) {
    CHECK_OK(tg_instance_bind(instance, "swap", "x", tg_arg_buffer(x)));
    CHECK_OK(tg_instance_bind(instance, "swap", "y", tg_arg_buffer(y)));
    CHECK_OK(tg_instance_run(NULL, instance, "swap"));
}

CASE(an_output_may_overlap_an_input, KERNELS | FILES) {
    tg_instance *instance = new_instance(new_bundle());
    tg_buffer *all = upload((int16_t[]){1, 2, 3}, 6);
    run_swap(instance, all, all);
    CHECK_CONTENTS(all, ((int16_t[]){2, 1, 3}), 6);
    run_swap(instance, new_view(all, 2, 4), all);
    CHECK_CONTENTS(all, ((int16_t[]){3, 1, 3}), 6);
    tg_buffer *other = upload((int16_t[]){4, 5, 6}, 6);
    run_swap(instance, other, new_view(other, 2, 4));
    CHECK_CONTENTS(other, ((int16_t[]){4, 5, 4}), 6);
}

CASE(an_overlap_is_found_between_two_wraps_of_one_memory, HOST_MEMORY | FILES) {
    int16_t *memory = (int16_t *)random_bytes(4096, 1);
    atomic_int *releases;
    memory[0] = 1, memory[1] = 2;
    run_swap(new_instance(new_bundle()), wrap(memory, 4, 0, &releases),
             wrap(memory, 4, 0, &releases));
    CHECK_OK(tg_sync(device));
    CHECK(memory[0] == 2 && memory[1] == 1);
}

CASE(an_output_that_overlaps_another_or_state_is_refused, KERNELS | FILES) {
    tg_instance *instance = new_instance(new_bundle());
    const tg_arg one = tg_arg_buffer(zeros(4));
    const tg_binding outputs[] = {{"d", tg_arg_i32(0)}, {"y", one}, {"z", one}};
    CHECK_REFUSED(tg_instance_run_with(NULL, instance, "run", outputs, 3), "\"y\"", "\"z\"",
                  "overlap");
    const tg_binding state[] = {outputs[0],
                                {"y", tg_arg_buffer(instance_buffer(instance, NULL, "count"))}};
    CHECK_REFUSED(tg_instance_run_with(NULL, instance, "run", state, 2), "\"count\"", "overlap");
    CHECK_EQ(run(instance, 0), 71);
}
