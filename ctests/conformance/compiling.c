// From source to kernel: options, errors, signatures and binaries.

#include "harness.h"

static const char *source_with_answer(int answer) {
    return source_in(dialect, formatted("#define ANSWER %d\n%s", answer, configured_kernel));
}

static int32_t answer_of(tg_kernel *kernel) {
    tg_buffer *out = zeros(4);
    CHECK_OK(tg_launch(NULL, kernel, NULL, ARGS(tg_arg_buffer(out))));
    return first_i32(out);
}

static tg_kernel *load(tg_binary *binary, const char *entry) {
    tg_kernel *kernel;
    CHECK_OK(tg_kernel_load(device, binary, entry, &kernel));
    return own_kernel(kernel);
}

static tg_binary_info contents_of(tg_binary *binary) {
    tg_binary_info info = {.struct_size = sizeof info};
    CHECK_OK(tg_binary_query(binary, &info));
    return info;
}

static tg_param_info parameter(tg_kernel *kernel, uint32_t index) {
    tg_param_info info = {.struct_size = sizeof info};
    CHECK_OK(tg_kernel_param(kernel, index, &info));
    return info;
}

CASE(a_compile_error_has_the_log_with_the_callers_line_numbers, KERNELS) {
    tg_kernel *kernel;
    const char *source = source_in(dialect, broken_kernel);
    CHECK_ERROR(tg_compile(device, source, "broken", NULL, &kernel), TG_ERROR_COMPILE,
                "never_declared");
    // The mistake is on line 3, counting from the `#line` directive after the prelude. Oclgrind
    // ignores that directive, so there the prelude's lines count too.
    int line = 3;
    if (strstr(device_info.description, "Oclgrind")) {
        line = 1;
        for (const char *at = source; at < strstr(source, "never_declared"); at++) {
            line += *at == '\n';
        }
    }
    CHECK(strstr(tg_last_error(), formatted(":%d:", line)) ||
          strstr(tg_last_error(), formatted("(%d)", line)));
    CHECK_OK(tg_sync(device));
}

CASE(a_missing_entry_is_not_found_and_the_message_lists_the_others, KERNELS) {
    const char *source = source_in(dialect, arithmetic_kernels);
    tg_kernel *kernel;
    CHECK_ERROR(tg_compile(device, source, "saxp", NULL, &kernel), TG_ERROR_NOT_FOUND, "\"saxp\"",
                "append_digit");
    CHECK_REFUSED(tg_compile(device, source, NULL, NULL, &kernel), "NULL");
}

CASE(flags_reach_the_compiler_and_are_part_of_the_cache_key, C_SOURCE) {
    for (int answer = 1; answer <= 2; answer++) {
        const char *flags[] = {"-O1", formatted("-DANSWER=%d + 40", answer)};
        const tg_compile_options options = {
            .struct_size = sizeof options, .flags = flags, .flag_count = COUNT(flags)};
        tg_kernel *kernel;
        CHECK_OK(
            tg_compile(device, source_in(dialect, configured_kernel), "answer", &options, &kernel));
        CHECK_EQ(answer_of(own_kernel(kernel)), answer + 40);
    }
}

CASE(a_device_takes_its_own_language_by_name_and_refuses_those_it_lacks, KERNELS) {
    tg_compile_options options = {.struct_size = sizeof options,
                                  .language = device_info.native_language};
    tg_kernel *kernel;
    CHECK_OK(tg_compile(device, source_with_answer(1), "answer", &options, &kernel));
    CHECK_EQ(answer_of(own_kernel(kernel)), 1);
    for (options.language = TG_LANG_C; options.language <= TG_LANG_OPENCL; options.language++) {
        if (!(device_info.languages >> options.language & 1)) {
            CHECK_STATUS(tg_compile(device, source_with_answer(1), "answer", &options, &kernel),
                         TG_ERROR_UNSUPPORTED);
        }
    }
}

CASE(source_with_a_bom_and_crlf_compiles_like_clean_source, KERNELS) {
    const char *clean = source_with_answer(1);
    char *windows_source = scratch(2 * strlen(clean) + 4),
         *end = strcpy(windows_source, "\xef\xbb\xbf") + 3;
    for (; *clean; *end++ = *clean++) {
        if (*clean == '\n') {
            *end++ = '\r';
        }
    }
    tg_kernel *kernel;
    CHECK_OK(tg_compile(device, windows_source, "answer", NULL, &kernel));
    CHECK_EQ(answer_of(own_kernel(kernel)), 1);
}

CASE(source_over_64_mib_is_refused, KERNELS | LARGE) {
    const char *source = memset(scratch(64 * MIB + 2), ' ', 64 * MIB + 1);
    tg_kernel *kernel;
    CHECK_REFUSED(tg_compile(device, source, "entry", NULL, &kernel), "64 MiB");
}

CASE(a_signature_gives_the_size_of_each_parameter, KERNELS) {
    tg_kernel *saxpy = new_kernel("saxpy");
    tg_kernel_info info = {.struct_size = sizeof info};
    CHECK_OK(tg_kernel_query(saxpy, &info));
    CHECK_TEXT(info.name, "saxpy");
    CHECK_EQ(info.flags, 0);
    CHECK_EQ(info.param_count, 4);
    CHECK_EQ(parameter(saxpy, 2).size, 4);
    CHECK_EQ(parameter(new_kernel("store_wide"), 1).size, 8);
    CHECK_EQ(parameter(new_kernel("narrow_integers"), 3).size, 2);
    tg_param_info past_the_end = {.struct_size = sizeof past_the_end};
    CHECK_REFUSED(tg_kernel_param(saxpy, 4, &past_the_end), "no parameter 4");
}

CASE(a_signature_gives_the_kind_of_each_parameter, DOUBLES | TYPED_POINTERS) {
    tg_kernel *saxpy = new_kernel("saxpy");
    CHECK_EQ(parameter(saxpy, 1).kind, TG_ARG_BUFFER);
    CHECK(parameter(saxpy, 2).kind == TG_ARG_F32 && parameter(saxpy, 2).size == 4);
    CHECK(parameter(saxpy, 3).kind == TG_ARG_I32 && parameter(saxpy, 3).size == 4);
    const tg_param_info wide = parameter(new_kernel("store_wide"), 1);
    CHECK(wide.kind == TG_ARG_I64 && wide.size == 8);
    const tg_param_info narrow = parameter(new_kernel("narrow_integers"), 3);
    CHECK(narrow.kind == TG_ARG_BYTES && narrow.size == 2);
    CHECK_EQ(parameter(new_kernel("floats"), 2).kind, TG_ARG_F64);
}

CASE(a_c_signature_has_names_types_and_qualifiers, C_SOURCE) {
    tg_kernel *saxpy = new_kernel("saxpy"), *integers = new_kernel("integers");
    CHECK_TEXT(parameter(saxpy, 1).name, "x");
    CHECK_TEXT(parameter(saxpy, 1).type_name, "const float *");
    CHECK_TEXT(parameter(saxpy, 3).type_name, "i32");
    CHECK_EQ(parameter(saxpy, 0).flags, 0);
    CHECK_EQ(parameter(saxpy, 1).flags, TG_PARAM_READ_ONLY);
    CHECK_EQ(parameter(saxpy, 2).flags, TG_PARAM_FLOAT);
    CHECK_EQ(parameter(integers, 1).flags, TG_PARAM_SIGNED);
    CHECK_EQ(parameter(integers, 2).flags, TG_PARAM_UNSIGNED);
    CHECK_EQ(parameter(saxpy, 0).alignment, 4);
    CHECK_EQ(parameter(integers, 0).alignment, 8);
    CHECK_EQ(parameter(integers, 3).alignment, 1);
}

CASE(a_kernel_with_no_signature_takes_its_arguments_as_given, HOST_CODE | C_SOURCE) {
    tg_kernel *store = compile_on(device, assembly_kernel, "store");
    tg_kernel_info info = {.struct_size = sizeof info};
    CHECK_OK(tg_kernel_query(store, &info));
    CHECK_EQ(info.flags, TG_KERNEL_UNCHECKED);
    tg_buffer *out = zeros(4);
    CHECK_OK(launch_with(NULL, store, out, -7));
    CHECK_EQ(first_i32(out), -7);
}

CASE(a_stored_binary_loads_and_outlives_its_bytes_and_its_handle, KERNELS) {
    tg_binary *original, *loaded;
    CHECK_OK(tg_kernel_binary(new_kernel("store"), &original));
    const tg_binary_info info = contents_of(own_binary(original));
    // Store the bytes at an odd address, as they might be inside another file.
    char *stored = memcpy((char *)scratch(info.size + 1) + 1, info.bytes, info.size);
    CHECK_OK(tg_binary_load(stored, info.size, &loaded));
    memset(stored, 0, info.size);
    CHECK_TEXT(contents_of(own_binary(loaded)).target, info.target);
    CHECK_EQ(contents_of(loaded).size, info.size);
    CHECK_BYTES(contents_of(loaded).bytes, info.bytes, info.size);
    tg_kernel *add = load(loaded, "add");
    CHECK_OK(tg_binary_free(loaded));
    tg_buffer *total = zeros(4);
    CHECK_REFUSED(tg_launch(NULL, add, NULL, ARGS(tg_arg_buffer(total), tg_arg_f64(5))), "32-bit");
    if (device_has(TYPED_SCALARS)) {
        CHECK_REFUSED(tg_launch(NULL, add, NULL, ARGS(tg_arg_buffer(total), tg_arg_f32(5))),
                      "integer");
    }
    CHECK_OK(launch_with(NULL, add, total, 5));
    CHECK_EQ(first_i32(total), 5);
}

CASE(a_binary_lists_its_entries, KERNELS) {
    const tg_binary_info info = contents_of(new_binary(grid_kernels));
    const char *const entries[] = {"mark_groups", "mark_items", "uneven", "rotate_cells"};
    CHECK_EQ(info.entry_count, COUNT(entries));
    for (size_t i = 0; i < COUNT(entries); i++) {
        int matches = 0;
        for (size_t j = 0; j < info.entry_count; j++) {
            matches += !strcmp(info.entries[j], entries[i]);
        }
        CHECK_EQ(matches, 1);
    }
}

CASE(a_truncated_or_damaged_binary_is_refused, KERNELS) {
    const tg_binary_info info = contents_of(new_binary(arithmetic_kernels));
    unsigned char *bytes = memcpy(scratch(info.size), info.bytes, info.size);
    tg_binary *binary;
    for (size_t at = 0; at < info.size; at += 1 + at / 8) {
        CHECK_STATUS(tg_binary_load(bytes, at, &binary), TG_ERROR_INVALID_ARGUMENT);
        bytes[at] ^= 0x10;
        // Damage to the version looks like a newer format.
        const tg_status status = tg_binary_load(bytes, info.size, &binary);
        CHECK(status == TG_ERROR_INVALID_ARGUMENT || status == TG_ERROR_UNSUPPORTED);
        bytes[at] ^= 0x10;
    }
    CHECK_STATUS(tg_binary_load(bytes, info.size - 1, &binary), TG_ERROR_INVALID_ARGUMENT);
}

CASE(many_sources_compile_in_one_call_as_separate_units, KERNELS) {
    const int answers[] = {1, 2, 3, 1, 4};
    const char *sources[COUNT(answers)];
    tg_binary *binaries[COUNT(answers)];
    for (size_t i = 0; i < COUNT(answers); i++) {
        sources[i] = source_with_answer(answers[i]);
    }
    CHECK_OK(tg_binary_compile(device, NULL, sources, COUNT(sources), NULL, binaries));
    for (size_t i = 0; i < COUNT(answers); i++) {
        CHECK_EQ(answer_of(load(own_binary(binaries[i]), "answer")), answers[i]);
    }
    CHECK_OK(tg_binary_compile(device, NULL, NULL, 0, NULL, NULL));
}

CASE(one_bad_source_among_many_is_named_and_gives_no_binaries, KERNELS) {
    const char *sources[] = {source_with_answer(1), source_in(dialect, broken_kernel),
                             source_with_answer(2)};
    tg_binary *binaries[COUNT(sources)] = {0};
    CHECK_ERROR(tg_binary_compile(device, NULL, sources, COUNT(sources), NULL, binaries),
                TG_ERROR_COMPILE, "source 1", "never_declared");
    CHECK(!binaries[0] && !binaries[1] && !binaries[2]);
}

CASE(a_binary_compiled_for_a_target_with_no_device_loads_later, HOST_CODE | C_SOURCE) {
    const char *source = source_with_answer(1), *const targets[] = {NULL, device_info.architecture};
    tg_binary *binary;
    for (size_t i = 0; i < COUNT(targets); i++) {
        CHECK_OK(tg_binary_compile(NULL, targets[i], &source, 1, NULL, &binary));
        CHECK_EQ(answer_of(load(own_binary(binary), "answer")), 1);
    }
    CHECK_REFUSED(tg_binary_compile(NULL, "abacus", &source, 1, NULL, &binary), "abacus");
    CHECK_REFUSED(tg_binary_compile(device, targets[1], &source, 1, NULL, &binary), "not both");
}

CASE(host_code_disassembles_to_labelled_instructions, DISASSEMBLER) {
    const char *text;
    CHECK_OK(tg_binary_disassemble(new_binary(arithmetic_kernels), &text));
    CHECK_CONTAINS(text, "<saxpy>:");
    CHECK_CONTAINS(text, "ret");
}

CASE(kernels_of_one_binary_share_static_variables_on_one_device_only, HOST_CODE) {
    tg_binary *binary = new_binary(host_kernels);
    tg_kernel *count_up = load(binary, "count_up"), *elsewhere;
    tg_device *other = open_device(device_name);
    CHECK_OK(tg_kernel_load(other, binary, "count_up", &elsewhere));
    CHECK_OK(tg_launch(NULL, own_kernel(elsewhere), NULL, NULL, 0));
    CHECK_OK(tg_sync(other));
    CHECK_OK(tg_launch(NULL, count_up, NULL, NULL, 0));
    CHECK_OK(tg_launch(NULL, count_up, NULL, NULL, 0));
    CHECK_EQ(answer_of(load(binary, "read_count")), 2);
}

CASE(a_file_runs_no_kernels, KERNELS | FILES) {
    tg_device *disk = open_device(formatted("DISK:%s", new_file("", 0)));
    tg_kernel *kernel;
    CHECK_ERROR(tg_compile(disk, source_with_answer(1), "answer", NULL, &kernel),
                TG_ERROR_UNSUPPORTED, "DISK");
    CHECK_STATUS(tg_kernel_load(disk, new_binary(arithmetic_kernels), "add", &kernel),
                 TG_ERROR_UNSUPPORTED);
}
