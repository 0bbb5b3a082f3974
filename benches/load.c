// Loads the file that disk_load.py makes into CPU memory, once, and checks the bytes.
//
//     load copy|recopy|tensors|map FILE
//
// Each load runs in its own process, so that it starts with fresh memory and has its own peak.
#include <string.h>

#include "harness.h"

// Word i of the file's data is (i + 1) * STEP, so a check needs no second read of the file.
#define STEP UINT64_C(0x9e3779b97f4a7c15)

static tg_device *cpu;
static tg_buffer *file;
static size_t file_size, data_start;

static void open_file(const char *path) {
    char name[4096];
    tg_device *disk;
    tg_device_info info = {.struct_size = sizeof info};
    uint64_t header;
    snprintf(name, sizeof name, "DISK:%s", path);
    check(tg_device_open(name, &disk));
    check(tg_device_query(disk, &info));
    check(tg_alloc(disk, file_size = info.memory_size, NULL, &file));
    check(tg_read(file, 0, &header, sizeof header));
    data_start = sizeof header + header;
}

// Checks `buffer` from `offset` on against the data from word `first` on. Returns the words seen.
static uint64_t verify(tg_buffer *buffer, size_t offset, uint64_t first) {
    tg_buffer_info info = {.struct_size = sizeof info};
    check(tg_buffer_query(buffer, &info));
    const uint64_t *words = (const uint64_t *)((const char *)info.host_pointer + offset);
    const uint64_t count = (info.size - offset) / sizeof *words;
    for (uint64_t i = 0; i < count; i++)
        REQUIRE(words[i] == (first + i + 1) * STEP);
    return count;
}

static void report(double start) {
    printf("ns %.0f\n", now() - start);
    // getrusage would count the peak of the process that started this one.
    FILE *status = fopen("/proc/self/status", "r");
    REQUIRE(status);
    char line[256];
    for (size_t peak; fgets(line, sizeof line, status);)
        if (sscanf(line, "VmHWM: %zu", &peak) == 1)
            printf("extra_bytes %.0f\n", (double)peak * 1024 - (double)(file_size - data_start));
    fclose(status);
}

// With `touched`, the destination's pages are faulted in beforehand, as fio's buffers are.
static void copy_whole(int touched) {
    tg_buffer *memory;
    check(tg_alloc(cpu, file_size, NULL, &memory));
    if (touched)
        check(tg_fill(NULL, memory, 0, file_size, "x", 1));
    check(tg_sync(cpu));
    double start = now();
    check(tg_copy(NULL, memory, 0, file, 0, file_size));
    check(tg_sync(cpu));
    report(start);
    verify(memory, data_start, 0);
}

static void load_tensors(const char *path) {
    tg_tensors *tensors;
    double start = now();
    check(tg_tensors_load(cpu, path, NULL, &tensors));
    report(start);
    tg_tensors_info info = {.struct_size = sizeof info};
    uint64_t seen = 0;
    check(tg_tensors_query(tensors, &info));
    for (size_t i = 0, index; i < info.count; i++) {
        char name[32];
        tg_buffer *tensor;
        snprintf(name, sizeof name, "%04zu", i);
        check(tg_tensors_find(tensors, name, &index));
        check(tg_tensors_view(tensors, index, &tensor));
        seen += verify(tensor, 0, seen);
    }
    REQUIRE(seen * sizeof seen == file_size - data_start);
}

static void map_often(tg_buffer *range, long count) {
    for (tg_buffer *mapped; count--;) {
        check(tg_map(cpu, range, NULL, &mapped));
        check(tg_free(mapped));
    }
}

static tg_buffer *small;
static void map_whole(long count) { map_often(file, count); }
static void map_small(long count) { map_often(small, count); }

static void map_both(void) {
    tg_buffer *mapped;
    check(tg_view(file, 0, 4 << 20, &small));
    measure("whole", map_whole, 100, 21);
    measure("small", map_small, 100, 21);
    check(tg_map(cpu, file, NULL, &mapped));
    verify(mapped, data_start, 0);
}

int main(int argc, char **argv) {
    REQUIRE(argc == 3);
    check(tg_device_open("CPU", &cpu));
    open_file(argv[2]);
    if (!strcmp(argv[1], "tensors"))
        load_tensors(argv[2]);
    else if (!strcmp(argv[1], "map"))
        map_both();
    else
        copy_whole(!strcmp(argv[1], "recopy"));
    return 0;
}
