// Steps that make buffers from existing memory: the application's, the driver's or another
// buffer's.

#include <stdlib.h>
#include <string.h>

#include "dlpack.h"
#include "walk.h"

atomic_long pending_releases;

// Memory lent to libtgrt. Its release function frees it, so a memory checker detects a later use or
// a second release.
struct loan {
    ManagedTensor tensor;
    int64_t shape[2], strides[2];
    void *memory;
    uint64_t seed;
};

static struct loan *new_loan(size_t size) {
    struct loan *loan = calloc(1, sizeof *loan);
    CHECK(loan && posix_memalign(&loan->memory, one_in(2) ? 4096 : 16, size + 1) == 0);
    memset(loan->memory, 2, size + 1);
    loan->seed = any_bits();
    pending_releases++;
    return loan;
}

static void end_loan(struct loan *loan) {
    free(loan->memory);
    free(loan);
    pending_releases--;
}

static void release(void *loan) {
    step_inside_callback(((struct loan *)loan)->seed);
    end_loan(loan);
}

static void delete_tensor(ManagedTensor *tensor) { release(tensor); }

static const tg_wrap_options *options_for(struct loan *loan) {
    return OPTIONS(tg_wrap_options, .flags = code_or_junk(one_in(4) ? TG_BUFFER_READ_ONLY : 0),
                   .release = release, .user = loan);
}

static void share_or_end(bool has_succeeded, struct object device, struct loan *loan) {
    has_succeeded ? share_buffer(made_from(device, BUFFER)) : end_loan(loan);
}

STEP(tg_wrap, 100, ANYWHERE) {
    const struct object device = any(DEVICE);
    size_t size = any_size();
    struct loan *loan = new_loan(size);
    char *memory = (char *)loan->memory + one_in(8);
    if (should_corrupt()) {
        memory = NULL;
        size = size_or_huge(size);
    }
    share_or_end(CALL(tg_wrap, use(device), memory, size, options_for(loan), NEW_HANDLE), device,
                 loan);
}

STEP(tg_buffer_adopt, 20, "CL CUDA HIP") {
    const struct object device = any(DEVICE);
    struct loan *loan = new_loan(0);
    share_or_end(CALL(tg_buffer_adopt, use(device), bases[device.base].native_buffer,
                      size_or_huge(random_below(BASE_BUFFER_BYTES + 1)), options_for(loan),
                      NEW_HANDLE),
                 device, loan);
}

STEP(tg_map, 80, ANYWHERE) {
    const struct object device = any(DEVICE);
    const uint32_t flags = code_or_junk(one_in(4) ? random_below(4) : 0);
    if (CALL(tg_map, use(device), use(any(BUFFER)),
             one_in(2) ? NULL : OPTIONS(tg_map_options, .flags = flags), NEW_HANDLE)) {
        share_buffer(made_from(device, BUFFER));
    }
}

// Corrupts the tensor so that it cannot be imported, without making it claim more memory than it
// has.
static void corrupt_tensor(struct loan *loan) {
    DLTensor *tensor = &loan->tensor.dl_tensor;
    switch (random_below(6)) {
    case 0:
        loan->tensor.version.major = 2 + random_below(100);
        break;
    case 1:
        tensor->device.device_type = 99;
        break;
    case 2:
        tensor->ndim = -1 - random_below(100);
        break;
    case 3:
        loan->shape[0] = ONE_OF(int64_t, -1, INT64_MIN, INT64_MAX);
        break;
    case 4:
        tensor->data = NULL;
        break;
    default:
        loan->strides[0] = 0;
        tensor->strides = loan->strides;
    }
}

STEP(tg_dlpack_import, 50, ANYWHERE) {
    const struct object device = any(DEVICE);
    const int64_t rows = 2 + random_below(8), columns = 1 + random_below(64);
    struct loan *loan = new_loan(4 * rows * columns);
    loan->shape[0] = rows;
    loan->shape[1] = loan->strides[0] = columns;
    loan->strides[1] = 1;
    loan->tensor = (ManagedTensor){.version = {1, 0},
                                   .deleter = delete_tensor,
                                   .flags = random_below(2),
                                   .dl_tensor = {.data = loan->memory,
                                                 .device = {1, 0},
                                                 .ndim = 2,
                                                 .dtype = {2, 32, 1},
                                                 .shape = loan->shape,
                                                 .strides = one_in(2) ? loan->strides : NULL}};
    if (should_corrupt()) {
        corrupt_tensor(loan);
    }
    share_or_end(
        CALL(tg_dlpack_import, use(device), should_corrupt() ? NULL : &loan->tensor, NEW_HANDLE),
        device, loan);
}

STEP(tg_dlpack_export, 60, ANYWHERE) {
    const struct object buffer = any(BUFFER);
    uint64_t lengths[70] = {size_or_huge(buffer.size / 4)};
    size_t rank = should_corrupt() ? random_below(COUNT(lengths)) : 1 + random_below(3);
    for (size_t axis = 1; axis < rank; axis++) {
        lengths[axis] = size_or_huge(1);
    }
    const uint64_t *shape = array_of(lengths, &rank, sizeof *lengths);
    if (!CALL(tg_dlpack_export, use(buffer), code_or_junk(TG_DTYPE_F32), shape, rank, NEW_HANDLE)) {
        return;
    }
    ManagedTensor *tensor = new_handle();
    const struct object device = any(DEVICE);
    if (one_in(2) && CALL(tg_dlpack_import, use(device), tensor, NEW_HANDLE)) {
        share_buffer(made_from(device, BUFFER));
    } else {
        tensor->deleter(tensor);
    }
}
