// Bundles, written with the device's own code and run on it.

#include "suite.h"

// `run` appends the digit 1 + d to the state, and moves the state to y and the weight to z by way
// of the arena. `echo` moves x to y.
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
    "{'name': 'y', 'role': 'output', 'function': 1, 'dtype': 'I32'}], 'functions': ["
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
    "  'args': [{'tensor': [8, 0]}, {'tensor': [7, 0]}]}}]}]}";

static void drop_bundle(void *bundle) { tg_bundle_free(bundle); }
static void drop_instance(void *instance) { tg_instance_free(instance); }

static tg_bundle *new_bundle(void) {
    char *json = formatted("%s", manifest);
    for (char *quote = json; (quote = strchr(quote, '\''));) {
        *quote = '"';
    }
    tg_binary_info code = {.struct_size = sizeof code};
    CHECK_OK(tg_binary_query(new_binary(arithmetic_kernels), &code));
    tg_buffer *blobs[] = {upload(code.bytes, code.size), upload(&(int32_t){7}, 4),
                          upload(&(int32_t){42}, 4)};
    const char *path = new_file("", 0);
    tg_bundle *bundle;
    CHECK_OK(tg_bundle_write(path, json, blobs, COUNT(blobs)));
    CHECK_OK(tg_bundle_load(device, path, NULL, &bundle));
    defer(drop_bundle, bundle);
    return bundle;
}

static tg_instance *new_instance(tg_bundle *bundle) {
    tg_instance *instance;
    CHECK_OK(tg_instance_create(bundle, &instance));
    defer(drop_instance, instance);
    return instance;
}

static tg_buffer *named(tg_instance *instance, const char *function, const char *name) {
    tg_buffer *buffer;
    CHECK_OK(tg_instance_buffer(instance, function, name, &buffer));
    return own_buffer(buffer);
}

static int32_t run(tg_instance *instance, int32_t d) {
    CHECK_OK(tg_instance_bind(instance, "run", "d", tg_arg_i32(d)));
    CHECK_OK(tg_instance_run(NULL, instance, "run"));
    return first_i32(named(instance, "run", "y"));
}

static tg_buffer_info weight_of(tg_instance *instance) {
    tg_buffer_info info = {.struct_size = sizeof info};
    CHECK_OK(tg_buffer_query(named(instance, NULL, "w"), &info));
    return info;
}

CASE(a_weight_can_be_read_and_copied_but_not_changed, KERNELS) {
    tg_instance *instance = new_instance(new_bundle());
    tg_buffer *weight = named(instance, NULL, "w"), *copy = zeros(4);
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

CASE(instances_of_a_bundle_share_weights_keep_their_own_state_and_reset, KERNELS) {
    tg_bundle *bundle = new_bundle();
    tg_instance *first = new_instance(bundle), *second = new_instance(bundle);
    CHECK_OK(tg_bundle_free(bundle));
    CHECK_EQ(run(first, 0), 71);
    CHECK_EQ(run(second, 8), 79);
    CHECK_EQ(run(first, 2), 713);
    CHECK_EQ(first_i32(named(first, NULL, "count")), 2);
    CHECK_OK(tg_instance_reset(NULL, first));
    CHECK_EQ(first_i32(named(first, NULL, "count")), 0);
    CHECK_EQ(run(first, 1), 72);
    CHECK_EQ(first_i32(named(first, "run", "z")), 42);
    const tg_buffer_info ours = weight_of(first), theirs = weight_of(second);
    CHECK(ours.host_pointer || ours.device_address || ours.native);
    CHECK(ours.host_pointer == theirs.host_pointer && ours.device_address == theirs.device_address);
    CHECK(ours.native == theirs.native && ours.offset == theirs.offset);
    CHECK_EQ(run(second, 0), 791);
    CHECK_EQ(first_i32(named(second, "run", "z")), 42);
}

CASE(a_run_uses_what_was_bound_when_it_was_queued, KERNELS) {
    tg_instance *instance = new_instance(new_bundle());
    tg_queue *queue = new_queue();
    tg_buffer *outputs[] = {zeros(4), zeros(4)};
    tg_signal *held = hold(queue);
    for (int32_t i = 0; i < 2; i++) {
        tg_buffer *x = upload(&(int32_t){5 + i}, 4);
        CHECK_OK(tg_instance_bind(instance, "echo", "x", tg_arg_buffer(x)));
        CHECK_OK(tg_instance_bind(instance, "echo", "y", tg_arg_buffer(outputs[i])));
        CHECK_OK(tg_free(x));
        CHECK_OK(tg_instance_run(queue, instance, "echo"));
    }
    CHECK_OK(tg_instance_free(instance));
    release(held);
    CHECK_OK(tg_queue_sync(queue));
    CHECK_EQ(first_i32(outputs[0]), 5);
    CHECK_EQ(first_i32(outputs[1]), 6);
}

CASE(a_wrong_binding_or_run_is_refused_by_name, KERNELS) {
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

CASE(a_bundle_lists_its_functions_and_tensors, KERNELS) {
    tg_bundle *bundle = new_bundle();
    tg_bundle_info info = {.struct_size = sizeof info};
    tg_bundle_tensor_info tensor = {.struct_size = sizeof tensor};
    CHECK_OK(tg_bundle_query(bundle, &info));
    CHECK(info.function_count == 2 && info.tensor_count == 9);
    CHECK_TEXT(info.functions[1], "echo");
    CHECK_OK(tg_bundle_describe(bundle, 0, &tensor));
    CHECK(tensor.role == TG_ROLE_VARIABLE && tensor.min == 0 && tensor.max == 8);
    CHECK_TEXT(tensor.function, "run");
    CHECK_OK(tg_bundle_describe(bundle, 5, &tensor));
    CHECK(tensor.role == TG_ROLE_WEIGHT && !tensor.function && tensor.dtype == TG_DTYPE_I32);
    CHECK(tensor.rank == 2 && tensor.shape[1] == 1 && tensor.size == 4);
    CHECK_TEXT(tensor.name, "w");
    CHECK_REFUSED(tg_bundle_describe(bundle, 9, &tensor), "9");
}
