// Tests specific to LLVM IR: signatures, errors, targets and the helper process.
//
//     llvm [NAME_FILTER]

#include <dirent.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "embed.h"
#include "ir.h"

EMBED_TEXT(saxpy_ir, "kernels/saxpy.ll");
EMBED_TEXT(signatures_ir, "kernels/signatures.ll");
EMBED_TEXT(unparsable_ir, "kernels/unparsable.ll");
EMBED_TEXT(unverifiable_ir, "kernels/unverifiable.ll");
EMBED_TEXT(bad_assembly_ir, "kernels/bad_assembly.ll");
EMBED_TEXT(aborting_ir, "kernels/aborting.ll");
EMBED_TEXT(endless_ir, "kernels/endless.ll");
EMBED_TEXT(overriding_ir, "kernels/overriding.ll");
EMBED_TEXT(amdgpu_ir, "kernels/amdgpu.ll");

tg_device *device;

tg_kernel *kernel_of(const char *source, const char *entry) {
    tg_kernel *kernel;
    CHECK_OK(tg_compile(device, source, entry, NULL, &kernel));
    return kernel;
}

static tg_buffer *zeros_on(tg_device *target_device, size_t size) {
    const tg_alloc_options options = {.struct_size = sizeof options, .flags = TG_MEM_ZERO};
    tg_buffer *buffer;
    CHECK_OK(tg_alloc(target_device, size, &options, &buffer));
    return buffer;
}

tg_buffer *zeros(size_t size) { return zeros_on(device, size); }

tg_status compile_broken(const char *source) {
    tg_kernel *kernel;
    return tg_compile(device, source, "broken", NULL, &kernel);
}

const char *unique_ir(int value) {
    static atomic_int sources_made;
    return formatted("define void @answer(ptr %%out) { store i32 %d, ptr %%out ret void } ; %d %d",
                     value, getpid(), sources_made++);
}

void check_answer(tg_device *target_device, const char *source, int value) {
    const tg_compile_options options = {.struct_size = sizeof options, .language = TG_LANG_LLVM_IR};
    tg_buffer *out = zeros_on(target_device, 4);
    tg_kernel *kernel;
    int32_t answer;
    CHECK_OK(tg_compile(target_device, source, "answer", &options, &kernel));
    CHECK_OK(tg_launch(NULL, kernel, NULL, ARGS(tg_arg_buffer(out))));
    CHECK_OK(tg_read(out, 0, &answer, sizeof answer));
    CHECK_EQ(answer, value);
}

void check_compiles(void) { check_answer(device, unique_ir(42), 42); }

static char read_status(pid_t process, pid_t *parent) {
    char text[512], state = 0;
    snprintf(text, sizeof text, "/proc/%d/stat", process);
    FILE *file = fopen(text, "r");
    if (file) {
        if (fgets(text, sizeof text, file) && strrchr(text, ')')) {
            sscanf(strrchr(text, ')'), ") %c %d", &state, parent);
        }
        fclose(file);
    }
    return state;
}

char state_of(pid_t process) { return read_status(process, &(pid_t){0}); }

int count_children(pid_t parent, pid_t *last) {
    DIR *processes = opendir("/proc");
    CHECK(processes);
    int count = 0;
    for (const struct dirent *entry; (entry = readdir(processes));) {
        pid_t process = atoi(entry->d_name), parent_of_process = 0;
        const char state = read_status(process, &parent_of_process);
        // A process that has been reaped stays listed briefly, with state X.
        if (state && state != 'X' && parent_of_process == parent) {
            count++;
            *(last ? last : &process) = process;
        }
    }
    closedir(processes);
    return count;
}

static void close_device(void *opened) { CHECK_OK(tg_device_close(opened)); }

static void open_for_case(void) {
    CHECK_OK(tg_device_open("LLVM", &device));
    defer(close_device, device);
}

int main(int argc, char **argv) {
    return run_cases(&(struct hooks){.before = open_for_case}, argc > 1 ? argv[1] : NULL);
}
