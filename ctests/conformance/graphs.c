// Recording graphs and replaying them with buffers and scalars as parameters.

#include <unistd.h>

#include "harness.h"

// A graph of one launch, whose buffer is parameter 0 and whose scalar is parameter 1.
static tg_graph *graph_of(const char *entry, size_t buffer_size) {
    tg_queue *recorder = new_recorder();
    tg_buffer *parameter = new_parameter(recorder, 0, buffer_size);
    CHECK_OK(tg_launch(recorder, new_kernel(entry), NULL,
                       ARGS(tg_arg_buffer(parameter), tg_arg_param(1))));
    return end_recording(recorder);
}

static tg_status replay(tg_graph *graph, tg_arg first, tg_arg second) {
    return tg_graph_launch(NULL, graph, ARGS(first, second));
}

CASE(a_graph_runs_nothing_until_replayed_and_then_all_in_order, KERNELS) {
    tg_buffer *number = zeros(4), *result = zeros(4);
    tg_kernel *append = new_kernel("append_digit");
    tg_queue *recorder = new_recorder();
    CHECK_OK(launch_with(recorder, append, number, 1));
    CHECK_OK(launch_with(recorder, append, number, 2));
    CHECK_OK(tg_copy(recorder, result, 0, number, 0, 4));
    CHECK_OK(tg_fill(recorder, number, 0, 4, &(int32_t){9}, 4));
    CHECK_OK(launch_with(recorder, append, result, 3));
    tg_graph *graph = end_recording(recorder);
    CHECK_OK(tg_sync(device));
    CHECK_EQ(first_i32(number), 0);
    CHECK_OK(tg_graph_launch(NULL, graph, NULL, 0));
    CHECK_EQ(first_i32(result), 123);
    CHECK_OK(tg_graph_launch(NULL, graph, NULL, 0));
    CHECK_EQ(first_i32(result), 9123);
}

CASE(a_graph_of_thousands_of_launches_runs_them_all, KERNELS) {
    enum { LAUNCHES = 5000 };
    tg_buffer *total = zeros(4);
    tg_kernel *add = new_kernel("add");
    tg_queue *recorder = new_recorder();
    for (int i = 0; i < LAUNCHES; i++) {
        CHECK_OK(tg_launch(recorder, add, NULL, ARGS(tg_arg_buffer(total), tg_arg_param(i % 2))));
    }
    CHECK_OK(replay(end_recording(recorder), tg_arg_i32(1), tg_arg_i32(10)));
    CHECK_EQ(first_i32(total), LAUNCHES / 2 * 11);
}

CASE(a_graph_takes_ten_million_commands_and_no_more, KERNELS | LARGE) {
    tg_kernel *nothing = new_kernel("nothing");
    tg_queue *recorder = new_recorder();
    for (int i = 0; i < 10000000; i++) {
        CHECK_OK(tg_launch(recorder, nothing, NULL, NULL, 0));
    }
    CHECK_REFUSED(tg_launch(recorder, nothing, NULL, NULL, 0), "limit of 10000000");
    CHECK_REFUSED(tg_fill(recorder, zeros(4), 0, 4, "x", 1), "limit of 10000000");
}

CASE(graph_parameters_may_be_scalars_of_each_width, DOUBLES) {
    tg_buffer *reals = zeros(16), *wide = zeros(8);
    tg_queue *recorder = new_recorder();
    CHECK_OK(tg_launch(recorder, new_kernel("floats"), NULL,
                       ARGS(tg_arg_buffer(reals), tg_arg_param(0), tg_arg_param(1))));
    CHECK_OK(tg_launch(recorder, new_kernel("store_wide"), NULL,
                       ARGS(tg_arg_buffer(wide), tg_arg_param(2))));
    CHECK_OK(tg_graph_launch(NULL, end_recording(recorder),
                             ARGS(tg_arg_f32(1.5f), tg_arg_f64(0.1), tg_arg_i64(INT64_MIN))));
    CHECK_CONTENTS(reals, ((double[]){1.5, 0.1}), 16);
    CHECK_CONTENTS(wide, &(int64_t){INT64_MIN}, 8);
}

CASE(graph_parameters_may_be_scalars_of_every_kind, DOUBLES | TYPED_SCALARS) {
    tg_buffer *reals = zeros(16), *wide = zeros(8), *narrow = zeros(32);
    tg_queue *recorder = new_recorder();
    CHECK_OK(tg_launch(recorder, new_kernel("floats"), NULL,
                       ARGS(tg_arg_buffer(reals), tg_arg_param(0), tg_arg_param(1))));
    CHECK_OK(tg_launch(recorder, new_kernel("store_wide"), NULL,
                       ARGS(tg_arg_buffer(wide), tg_arg_param(2))));
    CHECK_OK(tg_launch(recorder, new_kernel("narrow_integers"), NULL,
                       ARGS(tg_arg_buffer(narrow), tg_arg_param(3), tg_arg_param(4),
                            tg_arg_param(5), tg_arg_param(4))));
    const int16_t half_word = -300;
    CHECK_OK(tg_graph_launch(NULL, end_recording(recorder),
                             ARGS(tg_arg_f32(1.5f), tg_arg_f64(0.1), tg_arg_i64(INT64_MIN),
                                  tg_arg_i32(-3), tg_arg_i32(200), tg_arg_bytes(&half_word, 2))));
    CHECK_CONTENTS(reals, ((double[]){1.5, 0.1}), 16);
    CHECK_CONTENTS(wide, &(int64_t){INT64_MIN}, 8);
    CHECK_CONTENTS(narrow, ((int64_t[]){-3, 200, -300, 200}), 32);
}

CASE(a_view_of_a_graph_parameter_follows_the_buffer_of_each_replay, KERNELS) {
    const size_t step = device_info.alignment;
    tg_queue *recorder = new_recorder();
    tg_buffer *view = new_view(new_parameter(recorder, 0, 3 * step), step, 2 * step);
    CHECK_OK(tg_launch(recorder, new_kernel("store"), NULL,
                       ARGS(tg_arg_buffer_at(view, step), tg_arg_param(1))));
    tg_graph *graph = end_recording(recorder);
    tg_buffer *plain = zeros(3 * step), *base = zeros(5 * step);
    CHECK_OK(replay(graph, tg_arg_buffer(plain), tg_arg_i32(1)));
    CHECK_OK(replay(graph, tg_arg_buffer_at(new_view(base, step, 4 * step), step), tg_arg_i32(2)));
    CHECK_EQ(first_i32(new_view(plain, 2 * step, 4)), 1);
    CHECK_EQ(first_i32(new_view(base, 4 * step, 4)), 2);
}

CASE(graph_parameters_may_be_copied_and_filled, ANY_DEVICE) {
    tg_queue *recorder = new_recorder();
    tg_buffer *to = new_parameter(recorder, 0, 6), *from = new_parameter(recorder, 1, 4);
    CHECK_OK(tg_fill(recorder, to, 0, 6, "-", 1));
    CHECK_OK(tg_copy(recorder, new_view(to, 1, 5), 1, new_view(from, 1, 3), 1, 2));
    tg_graph *graph = end_recording(recorder);
    tg_buffer *first = upload("........", 8), *second = upload("........", 8);
    CHECK_OK(replay(graph, tg_arg_buffer(first), tg_arg_buffer(upload("abcd", 4))));
    CHECK_CONTENTS(first, "--cd--..", 8);
    if (!device_has(FILES)) {
        return;
    }
    tg_buffer *file = file_buffer(new_file("01234", 5), 5);
    CHECK_OK(replay(graph, tg_arg_buffer_at(second, 1), tg_arg_buffer_at(file, 1)));
    CHECK_CONTENTS(second, ".--34--.", 8);
    CHECK_REFUSED(
        replay(graph, tg_arg_buffer(file_buffer(new_file("012345", 6), 6)), tg_arg_buffer(first)),
        "parameter 0", "read-only");
}

CASE(replays_in_flight_together_each_keep_their_own_parameters, KERNELS) {
    enum { QUEUES = 3, REPLAYS = 8 };
    tg_graph *graph = graph_of("append_digit", 4);
    tg_signal *start = new_signal();
    tg_buffer *numbers[QUEUES];
    for (int i = 0; i < QUEUES; i++) {
        tg_queue *queue = new_queue();
        CHECK_OK(tg_queue_wait(queue, start, 1));
        tg_arg parameters[] = {tg_arg_buffer(numbers[i] = zeros(4)), tg_arg_i32(i)};
        for (int round = 0; round < REPLAYS; round++, parameters[1].value.i++) {
            CHECK_OK(tg_graph_launch(queue, graph, parameters, COUNT(parameters)));
        }
    }
    unblock(start);
    CHECK_OK(tg_sync(device));
    for (int i = 0; i < QUEUES; i++) {
        // Queue i appends the eight digits from i upwards: 01234567, 12345678 and 23456789.
        CHECK_EQ(first_i32(numbers[i]), 1234567 + i * 11111111);
    }
}

CASE(a_graph_keeps_alive_what_it_uses_and_no_longer, KERNELS) {
    tg_buffer *source = upload("kept", 4), *out = zeros(4);
    tg_kernel *move = new_kernel("move");
    tg_queue *recorder = new_recorder();
    CHECK_OK(tg_launch(recorder, move, NULL, ARGS(tg_arg_buffer(out), tg_arg_buffer(source))));
    CHECK_OK(tg_free(source));
    CHECK_OK(tg_kernel_free(move));
    tg_graph *graph = end_recording(recorder);
    tg_buffer *later = upload("next", 4);
    tg_signal *blocker = block_queue(default_queue);
    CHECK_OK(tg_graph_launch(NULL, graph, NULL, 0));
    CHECK_OK(tg_graph_free(graph));
    CHECK_EQ(pool_state().cached_bytes, 0);
    unblock(blocker);
    CHECK_CONTENTS(out, "kept", 4);
    CHECK_OK(tg_free(later));
    CHECK_OK(tg_free(out));
    CHECK_EQ(pool_state().used_bytes, 0);
}

CASE(a_replay_keeps_its_parameters_alive_only_until_it_has_run, KERNELS) {
    tg_graph *graph = graph_of("store", 4);
    tg_buffer *given = zeros(4);
    tg_signal *blocker = block_queue(default_queue);
    CHECK_OK(replay(graph, tg_arg_buffer(given), tg_arg_i32(1)));
    CHECK_OK(tg_free(given));
    CHECK(pool_state().used_bytes > 0);
    unblock(blocker);
    CHECK_OK(tg_sync(device));
    CHECK_EQ(pool_state().used_bytes, 0);
}

CASE(freeing_a_recorder_discards_its_recording, ANY_DEVICE) {
    tg_buffer *buffer = upload("kept", 4);
    tg_queue *recorder = new_recorder();
    CHECK_OK(tg_fill(recorder, buffer, 0, 4, "x", 1));
    CHECK_OK(tg_queue_free(recorder));
    CHECK_CONTENTS(buffer, "kept", 4);
    CHECK_OK(tg_free(buffer));
    CHECK_EQ(pool_state().used_bytes, 0);
}

CASE(ending_a_recording_consumes_the_recorder, ANY_DEVICE) {
    tg_queue *recorder = new_recorder();
    tg_graph *empty = end_recording(recorder), *again;
    CHECK_STATUS(tg_graph_end(recorder, &again), TG_ERROR_INVALID_HANDLE);
    CHECK_STATUS(tg_queue_free(recorder), TG_ERROR_INVALID_HANDLE);
    CHECK_OK(tg_graph_launch(NULL, empty, NULL, 0));
    CHECK_OK(tg_sync(device));
}

CASE(a_replay_with_missing_or_wrong_parameters_is_refused, KERNELS) {
    tg_graph *graph = graph_of("store", KIB);
    tg_buffer *out = zeros(KIB);
    const tg_arg buffer = tg_arg_buffer(out), one = tg_arg_i32(1);
    CHECK_REFUSED(tg_graph_launch(NULL, graph, ARGS(buffer)), "takes 2 parameters");
    CHECK_REFUSED(tg_graph_launch(NULL, graph, ARGS(buffer, one, one)), "takes 2 parameters");
    CHECK_REFUSED(tg_graph_launch(NULL, graph, NULL, 2), "NULL");
    CHECK_REFUSED(replay(graph, one, one), "parameter 0", "takes a buffer");
    CHECK_REFUSED(replay(graph, tg_arg_buffer(NULL), one), "parameter 0", "NULL");
    CHECK_REFUSED(replay(graph, buffer, buffer), "parameter 1", "32-bit");
    CHECK_REFUSED(replay(graph, buffer, tg_arg_i64(1)), "parameter 1", "I64");
    CHECK_REFUSED(replay(graph, buffer, tg_arg_param(1)), "parameter 1", "PARAM");
    CHECK_EQ(first_i32(out), 0);
}

CASE(a_replay_with_a_parameter_of_the_wrong_type_is_refused, TYPED_SCALARS) {
    tg_graph *graph = graph_of("store", KIB);
    tg_buffer *out = zeros(KIB);
    CHECK_REFUSED(replay(graph, tg_arg_buffer(out), tg_arg_buffer(out)), "parameter 1", "integer");
    CHECK_REFUSED(replay(graph, tg_arg_buffer(out), tg_arg_f32(1)), "parameter 1", "F32");
    CHECK_EQ(first_i32(out), 0);
}

CASE(a_replay_with_a_misaligned_buffer_is_refused, POINTEE_ALIGNMENT) {
    const tg_arg misaligned = tg_arg_buffer_at(zeros(2 * KIB), 1);
    CHECK_REFUSED(replay(graph_of("store", KIB), misaligned, tg_arg_i32(1)), "aligned");
}

CASE(a_replay_with_an_unsuitable_buffer_is_refused, KERNELS) {
    tg_graph *graph = graph_of("store", KIB);
    tg_buffer *foreign = allocate_on(open_device(device_name), KIB, 0), *freed = zeros(KIB);
    const tg_arg one = tg_arg_i32(1);
    CHECK_REFUSED(replay(graph, tg_arg_buffer(zeros(KIB - 1)), one), "1023", "1024");
    CHECK_REFUSED(replay(graph, tg_arg_buffer_at(freed, 512), one), "512", "1024");
    CHECK_REFUSED(replay(graph, tg_arg_buffer_at(freed, 2 * KIB), one), "past the end");
    CHECK_REFUSED(replay(graph, tg_arg_buffer(foreign), one), "another device");
    CHECK_OK(tg_free(freed));
    CHECK_STATUS(replay(graph, tg_arg_buffer(freed), one), TG_ERROR_INVALID_HANDLE);
    CHECK_OK(tg_sync(device));
}

CASE(a_recorder_refuses_all_but_launches_copies_and_fills, ANY_DEVICE) {
    tg_queue *recorder = new_recorder();
    tg_signal *signal = new_signal();
    tg_timestamp *timestamp;
    CHECK_REFUSED(tg_queue_sync(recorder), "recorder");
    CHECK_REFUSED(tg_queue_sync_timeout(recorder, 0), "recorder");
    CHECK_REFUSED(tg_queue_reset(recorder), "recorder");
    CHECK_REFUSED(tg_queue_set_threads(recorder, 1), "recorder");
    CHECK_REFUSED(tg_queue_signal(recorder, signal, 1), "recorder");
    CHECK_REFUSED(tg_queue_wait(recorder, signal, 1), "recorder");
    CHECK_REFUSED(tg_queue_timestamp(recorder, &timestamp), "recorder");
    CHECK_REFUSED(tg_queue_callback(recorder, count_call, NULL), "recorder");
    CHECK_REFUSED(tg_graph_launch(recorder, end_recording(new_recorder()), NULL, 0), "recorder");
}

CASE(an_ordinary_queue_refuses_the_calls_of_a_recorder, ANY_DEVICE) {
    const tg_arg operands[] = {tg_arg_i32(1), tg_arg_i32(1)};
    tg_queue *queue = new_queue();
    tg_buffer *buffer;
    tg_graph *graph;
    CHECK_REFUSED(tg_graph_buffer(queue, 0, 4, &buffer), "not a recorder");
    CHECK_REFUSED(tg_graph_range(queue, 0, 0, 1), "not a recorder");
    CHECK_REFUSED(tg_graph_expr(queue, TG_OP_ADD, operands[0], operands[1], &(uint32_t){0}),
                  "not a recorder");
    CHECK_REFUSED(tg_graph_end(queue, &graph), "not a recorder");
    CHECK_OK(tg_queue_sync(queue));
}

CASE(a_parameter_buffer_is_refused_outside_its_recorder, KERNELS) {
    tg_buffer *parameter = new_parameter(new_recorder(), 0, 4), *real = zeros(4), *mapped;
    tg_kernel *store = new_kernel("store");
    CHECK_REFUSED(launch_with(NULL, store, parameter, 1), "parameter 0");
    CHECK_REFUSED(launch_with(new_recorder(), store, parameter, 1), "parameter 0");
    CHECK_REFUSED(tg_copy(NULL, real, 0, parameter, 0, 4), "parameter 0");
    CHECK_REFUSED(tg_copy(new_recorder(), real, 0, parameter, 0, 4), "parameter 0");
    CHECK_REFUSED(tg_fill(NULL, parameter, 0, 4, "x", 1), "parameter 0");
    CHECK_REFUSED(tg_write(parameter, 0, "x", 1), "parameter 0");
    CHECK_REFUSED(tg_read(parameter, 0, scratch(4), 4), "parameter 0");
    CHECK_REFUSED(tg_map(device, parameter, NULL, &mapped), "parameter 0");
    CHECK_REFUSED(replay(graph_of("store", 4), tg_arg_buffer(parameter), tg_arg_i32(1)),
                  "recorder");
}

CASE(a_refused_command_leaves_the_recording_as_it_was, KERNELS) {
    tg_buffer *number = zeros(4), *refused;
    tg_kernel *append = new_kernel("append_digit"), *saxpy = new_kernel("saxpy");
    tg_queue *recorder = new_recorder();
    const tg_arg out = tg_arg_buffer(number), digit = tg_arg_param(0);
    CHECK_OK(tg_launch(recorder, append, NULL, ARGS(out, digit)));
    CHECK_REFUSED(tg_launch(recorder, append, NULL, ARGS(out, tg_arg_f64(1))), "32-bit");
    CHECK_REFUSED(tg_launch(recorder, append, NULL, ARGS(tg_arg_param(1), digit)),
                  "tg_graph_buffer");
    if (device_has(TYPED_SCALARS)) {
        CHECK_REFUSED(tg_launch(recorder, append, NULL, ARGS(out, tg_arg_f32(1))), "integer");
        CHECK_REFUSED(tg_launch(recorder, saxpy, NULL, ARGS(out, out, digit, tg_arg_param(5))),
                      "parameter 0", "cannot also be");
    }
    CHECK_REFUSED(tg_graph_buffer(recorder, 0, 4, &refused), "cannot also be a buffer");
    CHECK_REFUSED(tg_graph_buffer(recorder, UINT32_MAX, 4, &refused), "4294967295");
    CHECK_OK(launch_with(recorder, append, number, 2));
    CHECK_OK(tg_graph_launch(NULL, end_recording(recorder), ARGS(tg_arg_i32(1))));
    CHECK_EQ(first_i32(number), 12);
}

CASE(a_copy_that_fails_in_a_graph_skips_the_rest_and_fails_the_queue, FILES) {
    const char *path = new_file("0123", 4);
    tg_buffer *marker = upload("kept", 4);
    tg_queue *recorder = new_recorder();
    CHECK_OK(tg_copy(recorder, zeros(4), 0, file_buffer(path, 4), 0, 4));
    CHECK_OK(tg_fill(recorder, marker, 0, 4, "x", 1));
    CHECK_EQ(truncate(path, 0), 0);
    CHECK_OK(tg_graph_launch(NULL, end_recording(recorder), NULL, 0));
    CHECK_STATUS(tg_sync(device), TG_ERROR_IO);
    CHECK_OK(tg_queue_reset(default_queue));
    CHECK_CONTENTS(marker, "kept", 4);
}
