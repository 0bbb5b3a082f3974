// Exchanging tensors through DLPack.

#include "dlpack.h"
#include "harness.h"

enum { kDLCPU = 1, kDLVulkan = 7, kDLUInt = 1, kDLBfloat = 4, DLPACK_FLAG_BITMASK_READ_ONLY = 1 };

static void count_deletion(ManagedTensor *tensor) { count_release(tensor->manager_ctx); }

static int deletions(const ManagedTensor *tensor) { return *(atomic_int *)tensor->manager_ctx; }

// Two rows of three 16-bit elements: "aabbccddeeff".
static ManagedTensor *new_tensor(void) {
    int64_t *shape_and_strides = memcpy(scratch(32), (int64_t[]){2, 3, 3, 1}, 32);
    ManagedTensor *tensor = scratch(sizeof *tensor);
    *tensor = (ManagedTensor){
        .version = {1, 0}, .manager_ctx = scratch(sizeof(atomic_int)), .deleter = count_deletion};
    tensor->dl_tensor = (DLTensor){.data = strcpy(scratch(17), "....aabbccddeeff"),
                                   .device = {kDLCPU, 0},
                                   .ndim = 2,
                                   .dtype = {kDLUInt, 16, 1},
                                   .shape = shape_and_strides,
                                   .strides = shape_and_strides + 2,
                                   .byte_offset = 4};
    return tensor;
}

static tg_buffer *import(ManagedTensor *tensor) {
    tg_buffer *buffer;
    CHECK_OK(tg_dlpack_import(device, tensor, &buffer));
    return own_buffer(buffer);
}

CASE(an_imported_tensor_is_used_in_place_and_deleted_after_its_last_use, KERNELS) {
    ManagedTensor *tensor = new_tensor();
    tg_buffer *buffer = import(tensor);
    CHECK_EQ(describe(buffer).size, 12);
    tg_signal *blocker = block_queue(default_queue);
    CHECK_OK(tg_fill(NULL, buffer, 2, 2, "x", 1));
    CHECK_OK(tg_free(buffer));
    CHECK_EQ(deletions(tensor), 0);
    unblock(blocker);
    CHECK_OK(tg_sync(device));
    CHECK_EQ(deletions(tensor), 1);
    CHECK_TEXT(tensor->dl_tensor.data, "....aaxxccddeeff");
}

CASE(every_dense_form_of_tensor_is_imported, KERNELS) {
    ManagedTensor *no_strides = new_tensor(), *row = new_tensor(), *scalar = new_tensor(),
                  *empty = new_tensor();
    no_strides->dl_tensor.strides = NULL;
    no_strides->deleter = NULL;
    CHECK_EQ(describe(import(no_strides)).size, 12);
    // The stride of an axis of length 1 is ignored.
    row->dl_tensor.shape[0] = 1;
    row->dl_tensor.strides[0] = 99;
    CHECK_EQ(describe(import(row)).size, 6);
    scalar->dl_tensor.ndim = 0;
    scalar->dl_tensor.dtype.lanes = 2;
    CHECK_EQ(describe(import(scalar)).size, 4);
    empty->dl_tensor.shape[0] = 0;
    empty->dl_tensor.data = NULL;
    CHECK_EQ(describe(import(empty)).size, 0);
}

CASE(elements_narrower_than_a_byte_are_packed_unless_they_are_flagged_as_padded, KERNELS) {
    enum { FP6 = 15, FP4 = 17, PADDED = 4 };
    // Every tensor here has six elements.
    const struct {
        uint8_t code, bits, lanes, flags, size;
    } forms[] = {{FP4, 4, 1, 0, 3},      {FP4, 4, 2, 0, 6}, {FP4, 4, 1, PADDED, 6},
                 {FP4, 4, 2, PADDED, 6}, {FP6, 6, 1, 0, 5}, {FP6, 6, 1, PADDED, 6}};
    for (size_t i = 0; i < COUNT(forms); i++) {
        ManagedTensor *tensor = new_tensor();
        tensor->flags = forms[i].flags;
        tensor->dl_tensor.dtype.code = forms[i].code;
        tensor->dl_tensor.dtype.bits = forms[i].bits;
        tensor->dl_tensor.dtype.lanes = forms[i].lanes;
        CHECK_EQ(describe(import(tensor)).size, forms[i].size);
    }
}

CASE(four_bit_floats_are_exported_in_pairs_where_the_rows_allow, KERNELS) {
    tg_buffer *buffer = allocate_on(device, 12, TG_MEM_HOST);
    ManagedTensor *even, *odd;
    CHECK_OK(tg_dlpack_export(buffer, TG_DTYPE_F4, (uint64_t[]){3, 8}, 2, &even));
    CHECK_EQ(describe(import(even)).size, 12);
    const DLTensor *pairs = &even->dl_tensor;
    CHECK(pairs->dtype.lanes == 2 && pairs->shape[1] == 4 && pairs->strides[0] == 4);
    CHECK_OK(tg_dlpack_export(buffer, TG_DTYPE_F4, (uint64_t[]){3, 7}, 2, &odd));
    CHECK_EQ(describe(import(odd)).size, 11);
    CHECK(odd->dl_tensor.dtype.lanes == 1 && odd->dl_tensor.shape[1] == 7);
    CHECK_REFUSED(tg_dlpack_export(buffer, TG_DTYPE_F4, (uint64_t[]){25}, 1, &odd), "12 bytes");
}

static void check_not_imported(ManagedTensor *tensor, tg_status status, const char *reason) {
    tg_buffer *buffer;
    CHECK_ERROR(tg_dlpack_import(device, tensor, &buffer), status, reason);
    CHECK_EQ(deletions(tensor), 0);
}

CASE(a_failed_import_does_not_delete_the_tensor, KERNELS) {
    ManagedTensor *tensor = new_tensor();
    tensor->version.major = 2;
    check_not_imported(tensor, TG_ERROR_UNSUPPORTED, "version");
    (tensor = new_tensor())->dl_tensor.strides[1] = 2;
    check_not_imported(tensor, TG_ERROR_UNSUPPORTED, "contiguous");
    (tensor = new_tensor())->dl_tensor.device.device_type = kDLVulkan;
    check_not_imported(tensor, TG_ERROR_UNSUPPORTED, "device type 7");
    (tensor = new_tensor())->dl_tensor.shape[0] = -1;
    check_not_imported(tensor, TG_ERROR_INVALID_ARGUMENT, "shape");
    (tensor = new_tensor())->dl_tensor.shape[0] = INT64_MAX;
    check_not_imported(tensor, TG_ERROR_INVALID_ARGUMENT, "shape");
    (tensor = new_tensor())->dl_tensor.ndim = -1;
    check_not_imported(tensor, TG_ERROR_INVALID_ARGUMENT, "rank");
    (tensor = new_tensor())->dl_tensor.data = NULL;
    check_not_imported(tensor, TG_ERROR_INVALID_ARGUMENT, "NULL");
}

CASE(an_exported_tensor_describes_its_buffer_and_keeps_it_alive, ANY_DEVICE) {
    tg_buffer *base = allocate_on(device, 16, TG_MEM_HOST), *view = new_view(base, 2, 14);
    CHECK_OK(tg_write(base, 0, "..aabbccddeeff..", 16));
    ManagedTensor *managed;
    CHECK_OK(tg_dlpack_export(view, TG_DTYPE_BF16, (uint64_t[]){2, 3}, 2, &managed));
    const DLTensor *tensor = &managed->dl_tensor;
    CHECK((char *)tensor->data + tensor->byte_offset == describe(view).host_pointer);
    CHECK_OK(tg_free(view));
    CHECK_OK(tg_free(base));
    CHECK(managed->version.major == 1 && managed->flags == 0);
    CHECK_EQ(tensor->device.device_type, kDLCPU);
    CHECK(tensor->dtype.code == kDLBfloat && tensor->dtype.bits == 16 && tensor->dtype.lanes == 1);
    CHECK(tensor->ndim == 2 && tensor->shape[0] == 2 && tensor->shape[1] == 3);
    CHECK(tensor->strides[0] == 3 && tensor->strides[1] == 1);
    CHECK_BYTES((char *)tensor->data + tensor->byte_offset, "aabbccddeeff", 12);
    CHECK(pool_state().used_bytes > 0);
    managed->deleter(managed);
    CHECK_EQ(pool_state().used_bytes, 0);
}

CASE(a_read_only_tensor_stays_so_through_a_round_trip, KERNELS) {
    ManagedTensor *original = new_tensor(), *exported;
    original->flags = DLPACK_FLAG_BITMASK_READ_ONLY;
    tg_buffer *first = import(original);
    CHECK_OK(tg_dlpack_export(first, TG_DTYPE_U8, (uint64_t[]){12}, 1, &exported));
    CHECK_EQ(exported->flags, DLPACK_FLAG_BITMASK_READ_ONLY);
    CHECK_OK(tg_free(first));
    tg_buffer *second = import(exported);
    CHECK_REFUSED(tg_write(second, 0, "x", 1), "read-only");
    CHECK_CONTENTS(second, "aabbccddeeff", 12);
    CHECK_EQ(deletions(original), 0);
    CHECK_OK(tg_free(second));
    CHECK_EQ(deletions(original), 1);
}

CASE(an_export_that_does_not_fit_its_buffer_is_refused, ANY_DEVICE) {
    tg_buffer *buffer = allocate_on(device, 12, TG_MEM_HOST);
    const uint64_t overflowing_shape[] = {UINT64_C(1) << 32, UINT64_C(1) << 32};
    ManagedTensor *tensor;
    CHECK_REFUSED(tg_dlpack_export(buffer, TG_DTYPE_F32, (uint64_t[]){4}, 1, &tensor), "12 bytes");
    CHECK_REFUSED(tg_dlpack_export(buffer, TG_DTYPE_U8, overflowing_shape, 2, &tensor), "12 bytes");
    CHECK_REFUSED(tg_dlpack_export(buffer, 0, NULL, 0, &tensor), "TG_DTYPE_");
    CHECK_REFUSED(tg_dlpack_export(buffer, TG_DTYPE_U8, NULL, 1, &tensor), "NULL");
    if (device_has(FILES)) {
        tg_buffer *file = file_buffer(new_file("a", 1), 1);
        CHECK_STATUS(tg_dlpack_export(file, TG_DTYPE_U8, NULL, 0, &tensor), TG_ERROR_UNSUPPORTED);
    }
}

CASE(a_tensor_has_up_to_64_axes, KERNELS) {
    uint64_t ones[65];
    for (size_t axis = 0; axis < COUNT(ones); axis++) {
        ones[axis] = 1;
    }
    tg_buffer *buffer = allocate_on(device, 1, TG_MEM_HOST);
    ManagedTensor *tensor;
    CHECK_REFUSED(tg_dlpack_export(buffer, TG_DTYPE_U8, ones, 65, &tensor), "64 axes");
    CHECK_OK(tg_dlpack_export(buffer, TG_DTYPE_U8, ones, 64, &tensor));
    CHECK_EQ(describe(import(tensor)).size, 1);
    (tensor = new_tensor())->dl_tensor.ndim = COUNT(ones);
    tensor->dl_tensor.shape = (int64_t *)ones;
    tensor->dl_tensor.strides = NULL;
    check_not_imported(tensor, TG_ERROR_INVALID_ARGUMENT, "0 to 64");
}
