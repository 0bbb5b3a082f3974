// Kernels that only make sense as plain functions on the host's processor.

KERNEL ids_anywhere(i64 z, u32 *cells, u8 x, float scale, i16 y, i32 x_again) {
    cells[(z * 3 + y) * 5 + x] += (u32)(scale * (float)(x_again + 10 * y + 100 * z)) + 1;
}

KERNEL booleans(i32 *out, _Bool a, _Bool b) { *out = a * 10 + b; }

// Sets `started`, then spins until the host sets `released`.
KERNEL spin(i32 *started, const i32 *released) {
    __atomic_store_n(started, 1, __ATOMIC_SEQ_CST);
    while (!__atomic_load_n(released, __ATOMIC_SEQ_CST)) {
    }
}

// Returns only if `count` groups run concurrently.
KERNEL meet(u32 *arrived, u32 count) {
    __atomic_add_fetch(arrived, 1, __ATOMIC_SEQ_CST);
    while (__atomic_load_n(arrived, __ATOMIC_SEQ_CST) < count) {
    }
}

KERNEL frame_address(u64 *out) { *out = (u64)__builtin_frame_address(0); }

// Touches its frames from the top down, so that a short stack faults at its guard page.
static __attribute__((noinline)) u32 descend(u32 kibibytes) {
    volatile u8 frame[1024];
    frame[0] = 1;
    return (kibibytes > 1 ? descend(kibibytes - 1) : 0) + frame[0];
}

KERNEL use_stack(u32 *out, u32 kibibytes, u32 group) { out[group] = descend(kibibytes); }

KERNEL divide(float *out, float a, float b, u32 group) { out[group] = a / b; }

static i32 counter;

KERNEL count_up(void) { counter++; }

KERNEL read_count(i32 *out) { *out = counter; }

// The first access is a mebibyte below the caller's frame, which Windows allows only after probes.
KERNEL large_frame(u32 *out, u32 step, u32 group) {
    volatile u8 frame[1 << 20];
    for (u32 i = 0; i < sizeof frame; i += step) {
        frame[i] = (u8)(group + 1);
    }
    for (u32 i = 0; i < sizeof frame; i += step) {
        out[group] += frame[i];
    }
}
