// Steps for safetensors files, bundles and their instances.

#include "walk.h"

// `path`, or one that is missing or holds something else.
static const char *path_or_wrong(const char *path) {
    const char *other = path == model_path ? bases[0].under_test.bundle_path : model_path;
    return should_corrupt() ? ONE_OF(const char *, NULL, "", files.missing, files.folder, other)
                            : path;
}

STEP(tg_tensors_open, 15, ANYWHERE) {
    if (CALL(tg_tensors_open, path_or_wrong(model_path), NEW_HANDLE)) {
        share(made_from((struct object){0}, TENSORS));
    }
}

STEP(tg_tensors_load, 15, ANYWHERE) {
    const struct object device = any(DEVICE);
    if (CALL(tg_tensors_load, use(device), path_or_wrong(model_path), any_load_options(),
             NEW_HANDLE)) {
        share(made_from(device, TENSORS));
    }
}

STEP(tg_tensors_query, 30, ANYWHERE) {
    CALL(tg_tensors_query, use(any(TENSORS)), INFO(tg_tensors_info));
}

STEP(tg_tensors_find, 30, ANYWHERE) {
    CALL(tg_tensors_find, use(any(TENSORS)), name_or_junk("b"), out(sizeof(size_t)));
}

STEP(tg_tensors_describe, 30, ANYWHERE) {
    CALL(tg_tensors_describe, use(any(TENSORS)), size_or_huge(random_below(3)),
         INFO(tg_tensor_info));
}

STEP(tg_tensors_metadata, 30, ANYWHERE) {
    CALL(tg_tensors_metadata, use(any(TENSORS)), size_or_huge(random_below(2)),
         INFO(tg_metadata_info));
}

STEP(tg_tensors_view, 40, ANYWHERE) {
    const struct object tensors = any(TENSORS);
    if (CALL(tg_tensors_view, use(tensors), size_or_huge(random_below(2)), NEW_HANDLE)) {
        share_buffer(made_from(tensors, BUFFER));
    }
}

STEP(tg_tensors_free, 10, ANYWHERE) { discard(any(TENSORS)); }

STEP(tg_bundle_write, 5, ANYWHERE) {
    const struct base_device *base = &bases[random_below(base_count)];
    struct object weight = pick(BUFFER, HAS_WORD, NULL);
    const bool is_view = !should_corrupt() && CALL(tg_view, use(weight), 0, 4, NEW_HANDLE);
    weight = is_view ? made_from(weight, BUFFER) : weight;
    tg_buffer *buffers[] = {base->code, use(weight)};
    size_t count = COUNT(buffers);
    tg_buffer *const *blobs = array_of(buffers, &count, sizeof *buffers);
    const char *path = should_corrupt() ? ONE_OF(const char *, NULL, files.missing, files.folder)
                                        : base->under_test.bundle_path;
    CALL(tg_bundle_write, path, name_or_junk(bundle_manifest), blobs, count);
    if (is_view) {
        discard(weight);
    }
}

STEP(tg_bundle_load, 15, ANYWHERE) {
    const struct object device = any(DEVICE);
    const uint32_t flags = code_or_junk((uint32_t)random_below(4));
    if (CALL(tg_bundle_load, use(device), path_or_wrong(bases[device.base].under_test.bundle_path),
             one_in(2) ? NULL : OPTIONS(tg_bundle_options, .flags = flags), NEW_HANDLE)) {
        struct object bundle = made_from(device, BUNDLE);
        bundle.traits = RUNS_KERNELS;
        share(bundle);
    }
}

STEP(tg_bundle_open, 5, ANYWHERE) {
    const char *path = bases[random_below(base_count)].under_test.bundle_path;
    if (CALL(tg_bundle_open, path_or_wrong(path), NEW_HANDLE)) {
        share(made_from((struct object){0}, BUNDLE));
    }
}

STEP(tg_bundle_query, 30, ANYWHERE) {
    CALL(tg_bundle_query, use(any(BUNDLE)), INFO(tg_bundle_info));
}

STEP(tg_bundle_describe, 30, ANYWHERE) {
    CALL(tg_bundle_describe, use(any(BUNDLE)), size_or_huge(random_below(6)),
         INFO(tg_bundle_tensor_info));
}

STEP(tg_bundle_free, 5, ANYWHERE) { discard(any(BUNDLE)); }

STEP(tg_instance_create, 20, ANYWHERE) {
    const struct object bundle = pick(BUNDLE, should_corrupt() ? 0 : RUNS_KERNELS, NULL);
    if (CALL(tg_instance_create, use(bundle), NEW_HANDLE)) {
        share(made_from(bundle, INSTANCE));
    }
}

static const char *any_function_name(void) { return name_or_junk(one_in(2) ? "run" : NULL); }

STEP(tg_instance_bind, 150, ANYWHERE) {
    const struct object instance = any(INSTANCE);
    const bool is_variable = one_in(2);
    const char *name = is_variable != should_corrupt() ? "n" : ONE_OF(const char *, "x", "x", "y");
    CALL(tg_instance_bind, use(instance), any_function_name(), name_or_junk(name),
         is_variable ? tg_arg_i64((int64_t)size_or_huge(random_below(10)))
                     : buffer_argument_on(instance.device));
}

STEP(tg_instance_buffer, 60, ANYWHERE) {
    const struct object instance = any(INSTANCE);
    if (CALL(tg_instance_buffer, use(instance), any_function_name(),
             name_or_junk(ONE_OF(const char *, "x", "y", "total", "w", "n")), NEW_HANDLE)) {
        share_buffer(made_from(instance, BUFFER));
    }
}

// Runs of an instance are ordered, so one behind another queue's unsatisfied wait would block the
// default queue. So runs use only the default queue, NULL, or an invalid handle.
static struct object queue_for(struct object instance) {
    const struct object queue = pick(QUEUE, IS_DEFAULT, instance.device);
    return one_in(2) ? queue : (struct object){0};
}

STEP(tg_instance_run, 120, ANYWHERE) {
    const struct object instance = any(INSTANCE);
    CALL(tg_instance_run, use_or_null(queue_for(instance)), use(instance), any_function_name());
}

STEP(tg_instance_run_with, 60, ANYWHERE) {
    const struct object instance = any(INSTANCE);
    const tg_binding all[] = {
        {name_or_junk("n"), tg_arg_i64((int64_t)size_or_huge(random_below(10)))},
        {name_or_junk("x"), buffer_argument_on(instance.device)},
        {name_or_junk("y"), buffer_argument_on(instance.device)}};
    size_t count = COUNT(all);
    const tg_binding *bindings = array_of(all, &count, sizeof *all);
    CALL(tg_instance_run_with, use_or_null(queue_for(instance)), use(instance), any_function_name(),
         bindings, count);
}

STEP(tg_instance_shape, 30, ANYWHERE) {
    const tg_binding all[] = {
        {name_or_junk("n"), tg_arg_i64((int64_t)size_or_huge(random_below(10)))}};
    size_t count = COUNT(all);
    const tg_binding *bindings = array_of(all, &count, sizeof *all);
    uint64_t shape[2];
    CALL(tg_instance_shape, use(any(INSTANCE)), any_function_name(),
         name_or_junk(ONE_OF(const char *, "x", "y")), bindings, count,
         should_corrupt() ? NULL : shape, random_below(COUNT(shape) + 1), out(sizeof(size_t)));
}

STEP(tg_instance_reset, 40, ANYWHERE) {
    const struct object instance = any(INSTANCE);
    CALL(tg_instance_reset, use_or_null(queue_for(instance)), use(instance));
}

STEP(tg_instance_free, 8, ANYWHERE) { discard(any(INSTANCE)); }
