// Compares the operations of the kernel library with scalar references.
//
//     kernels DEVICE [NAME_FILTER]
//
// KERNELS_LANES overrides the CPU's vector width. KERNELS_SAMPLE=SEED runs only a sample, and the
// seed chooses its items and its data. Each case adds its operations to one program, so that their
// kernels compile in parallel.

#include <stdlib.h>

#include "tensors.h"

enum { BUFFER_BYTES = 16 << 20, GUARD_BYTES = 64, MAX_OUTPUTS = 256 };

tgk_context *context;
tgk_program *program;

static tg_buffer *buffer;
static uint8_t before[BUFFER_BYTES], after[BUFFER_BYTES];
static bool writable[BUFFER_BYTES];
static int64_t used;
static uint64_t random_state;
static int seed, output_count;
static struct {
    tgk_tensor tensor;
    const char *name;
    Expected *expected;
} outputs[MAX_OUTPUTS];

static int setting(const char *name, int otherwise) {
    return getenv(name) ? atoi(getenv(name)) : otherwise;
}

bool sampled(size_t index, size_t count) { return seed < 0 || seed % count == index; }

uint32_t random_word(void) {
    random_state = random_state * 6364136223846793005u + 1442695040888963407u;
    return (uint32_t)(random_state >> 32);
}

static double random_value(void) { return random_word() / 0x1p31 - 1; }

// ---- Formats ----

static int fraction_bits(tgk_type type) { return type == TGK_F16 ? 10 : 7; }
static int least_exponent(tgk_type type) { return type == TGK_F16 ? -14 : -126; }

static double read_half(tgk_type type, const uint8_t *at) {
    const int bits = fraction_bits(type), magnitude = (at[0] | at[1] << 8) & 0x7fff;
    const int exponent = magnitude >> bits, fraction = magnitude - (exponent << bits);
    double value = exponent ? ldexp(fraction + (1 << bits), exponent - 1) : fraction;
    value = ldexp(value, least_exponent(type) - bits);
    if (exponent == 0x7fff >> bits) {
        value = fraction ? NAN : INFINITY;
    }
    return at[1] & 0x80 ? -value : value;
}

static void write_half(tgk_type type, uint8_t *at, double value) {
    const int bits = fraction_bits(type), least = least_exponent(type);
    const int infinity = 0x7fff >> bits << bits;
    int code = isnan(value) ? 0x7fff : infinity;
    if (isfinite(value)) {
        const int exponent = ilogb(fmax(fabs(value), ldexp(1, least)));
        code = ((exponent - least) << bits) + (int)rint(ldexp(fabs(value), bits - exponent));
        code = code < infinity ? code : infinity;
    }
    at[0] = (uint8_t)code;
    at[1] = (uint8_t)(code >> 8 | (signbit(value) ? 0x80 : 0));
}

double rounded(tgk_type type, double value) {
    uint8_t half[2];
    if (type == TGK_F32) {
        return (float)value;
    }
    write_half(type, half, value);
    return read_half(type, half);
}

static double read_q4_or_q5_k(tgk_type type, const uint8_t *block, int i) {
    const uint8_t *s = block + 4, *low = block + (type == TGK_Q5_K ? 48 : 16);
    const int j = i / 32;
    const int scale = j < 4 ? s[j] & 63 : (s[j + 4] & 15) | (s[j - 4] >> 6) << 4;
    const int least = j < 4 ? s[j + 4] & 63 : s[j + 4] >> 4 | (s[j] >> 6) << 4;
    int code = low[i / 64 * 32 + i % 32] >> j % 2 * 4 & 15;
    code += type == TGK_Q5_K ? 16 * (block[16 + i % 32] >> j & 1) : 0;
    return read_half(TGK_F16, block) * scale * code - read_half(TGK_F16, block + 2) * least;
}

static double read_element(tgk_type type, const uint8_t *block, int i) {
    int code;
    switch (type) {
    case TGK_NONE:
        return 0;
    case TGK_F32:
        return *(const float *)block;
    case TGK_I32:
        return *(const int32_t *)block;
    case TGK_I64:
        return (double)*(const int64_t *)block;
    case TGK_Q8_0:
        return read_half(TGK_F16, block) * (int8_t)block[2 + i];
    case TGK_Q4_0:
        return read_half(TGK_F16, block) * ((block[2 + i % 16] >> i / 16 * 4 & 15) - 8);
    case TGK_Q5_0:
        code = (block[6 + i % 16] >> i / 16 * 4 & 15) + 16 * (block[2 + i / 8] >> i % 8 & 1);
        return read_half(TGK_F16, block) * (code - 16);
    case TGK_Q4_K:
    case TGK_Q5_K:
        return read_q4_or_q5_k(type, block, i);
    case TGK_Q6_K:
        code = block[i / 128 * 64 + i % 64] >> i / 64 % 2 * 4 & 15;
        code += 16 * (block[128 + i / 128 * 32 + i % 32] >> i / 32 % 4 * 2 & 3);
        return read_half(TGK_F16, block + 208) * (int8_t)block[192 + i / 16] * (code - 32);
    default:
        return read_half(type, block);
    }
}

// The scales keep the values below about 1.
static void write_scales(tgk_type type, uint8_t *block) {
    const double range = type >= TGK_Q4_K ? 2048 : type == TGK_Q8_0 ? 128 : 16;
    write_half(TGK_F16, block + (type == TGK_Q6_K ? 208 : 0), random_value() / range);
    if (type == TGK_Q4_K || type == TGK_Q5_K) {
        write_half(TGK_F16, block + 2, random_value() / 128);
    }
}

// ---- Tensors ----

uint8_t *bytes_at(const tgk_tensor *t, Place p) {
    const int64_t *n = t->shape, *stride = t->stride;
    return before + t->offset + p.i0 % n[0] / TGK_BLOCK_LENGTH(t->type) * stride[0] +
           p.i1 % n[1] * stride[1] + p.i2 % n[2] * stride[2] + p.i3 % n[3] * stride[3];
}

double get(const tgk_tensor *t, Place p) {
    return t->type ? read_element(t->type, bytes_at(t, p), p.i0 % TGK_BLOCK_LENGTH(t->type)) : 0;
}

void set(const tgk_tensor *t, Place p, double value) {
    if (t->type == TGK_F32) {
        *(float *)bytes_at(t, p) = (float)value;
    } else if (t->type == TGK_I32) {
        *(int32_t *)bytes_at(t, p) = (int32_t)value;
    } else if (t->type == TGK_I64) {
        *(int64_t *)bytes_at(t, p) = (int64_t)value;
    } else {
        write_half(t->type, bytes_at(t, p), value);
    }
}

tgk_tensor tensor(tgk_type type, int64_t length0, int64_t length1, int64_t length2,
                  int64_t length3) {
    const tgk_tensor t =
        tgk_dense(buffer, used + GUARD_BYTES, type, length0, length1, length2, length3);
    const int64_t bytes = tgk_packed_bytes(&t) ? tgk_packed_bytes(&t) : t.stride[3] * length3;
    const int64_t end = (t.offset + bytes) / GUARD_BYTES * GUARD_BYTES + 2 * GUARD_BYTES;
    CHECK(end <= BUFFER_BYTES);
    memset(before + used, 0xff, end - used);
    memset(writable + used, 0, end - used);
    used = end;
    EACH(p, t) {
        if (!TGK_IS_QUANTISED(type)) {
            set(&t, p, random_value());
        } else if (p.i0 % TGK_BLOCK_LENGTH(type) == 0) {
            uint8_t *block = bytes_at(&t, p);
            for (int i = 0; i < TGK_BLOCK_BYTES(type); i++) {
                block[i] = (uint8_t)random_word();
            }
            write_scales(type, block);
        }
    }
    return t;
}

tgk_tensor matrix(tgk_type type, int64_t length, int64_t rows) {
    return tensor(type, length, rows, 1, 1);
}

void fill_codes(const tgk_tensor *t, int64_t row, uint8_t byte) {
    for (Place p = {.i1 = row}; p.i0 < t->shape[0]; p.i0 += TGK_BLOCK_LENGTH(t->type)) {
        write_scales(t->type, memset(bytes_at(t, p), byte, TGK_BLOCK_BYTES(t->type)));
    }
}

// ---- Results ----

void allow_writes(int64_t offset, int64_t bytes) { memset(writable + offset, true, bytes); }

Expected *expect(const tgk_tensor *out, const char *name) {
    const int64_t *n = out->shape;
    CHECK(output_count < MAX_OUTPUTS);
    allow_writes(out->offset, out->stride[3] * n[3]);
    outputs[output_count].tensor = *out;
    outputs[output_count].name = name;
    return outputs[output_count++].expected = scratch(n[0] * n[1] * n[2] * n[3] * sizeof(Expected));
}

static bool matches(double actual, Expected e) {
    if (isnan(e.value)) {
        return isnan(actual);
    }
    return e.tolerance > 0 ? fabs(actual - e.value) <= e.tolerance
                           : actual == e.value && !signbit(actual) == !signbit(e.value);
}

static void check_output(const tgk_tensor *t, const char *name, const Expected *e) {
    EACH(p, *t) {
        const uint8_t *block = after + (bytes_at(t, p) - before);
        const double actual = read_element(t->type, block, p.i0 % TGK_BLOCK_LENGTH(t->type));
        if (!matches(actual, *e)) {
            FAIL("%s: element (%d, %d, %d, %d) is %.9g, not %.9g within %.2g", name, (int)p.i0,
                 (int)p.i1, (int)p.i2, (int)p.i3, actual, e->value, e->tolerance);
        }
        e++;
    }
}

void run_and_check(tg_cancel_check stop, void *user, tg_status status) {
    CHECK_OK(tg_write(buffer, 0, before, used));
    if (tgk_program_run(program, stop, user) != status) {
        FAIL("the program did not return %d; the last error is: %s", status, tgk_last_error());
    }
    CHECK_OK(tg_queue_sync(context->queue));
    CHECK_OK(tg_read(buffer, 0, after, used));
    for (int i = 0; i < output_count; i++) {
        check_output(&outputs[i].tensor, outputs[i].name, outputs[i].expected);
    }
    for (int64_t i = 0; i < used; i++) {
        if (after[i] != before[i] && !writable[i]) {
            FAIL("byte %d, which is in no output, has changed", (int)i);
        }
    }
    tgk_program_clear(program);
    used = output_count = 0;
}

static void free_program(void *finished) { tgk_program_free(finished); }

static const char *skip_reason(unsigned needs) {
    return needs && seed >= 0 ? "not in samples" : NULL;
}

static void start_case(void) {
    random_state = seed;
    used = output_count = 0;
    CHECK_OK(tgk_context_set_threads(context, 0));
    CHECK_OK(tgk_program_create(context, &program));
    defer(free_program, program);
}

int main(int argc, char **argv) {
    tg_device *device;
    tg_queue *queue;
    CHECK(argc > 1);
    seed = setting("KERNELS_SAMPLE", -1);
    CHECK_OK(tg_device_open(argv[1], &device));
    CHECK_OK(tg_device_queue(device, &queue));
    CHECK_OK(tg_alloc(device, BUFFER_BYTES, NULL, &buffer));
    CHECK_OK(tgk_context_create(device, queue, &context));
    context->lanes = setting("KERNELS_LANES", (int)context->lanes);
    printf("%s, %d lanes\n", context->target ? context->target : context->info.architecture,
           (int)context->lanes);
    const struct hooks hooks = {.skip_reason = skip_reason, .before = start_case};
    const int status = run_cases(&hooks, argc > 2 ? argv[2] : NULL);
    tgk_context_free(context);
    CHECK_OK(tg_free(buffer));
    CHECK_OK(tg_device_close(device));
    return status;
}
