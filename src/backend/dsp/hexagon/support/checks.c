// What the stack protector and the overflow built-ins call.

ROUTINE const uintptr_t __stack_chk_guard = 0xff0a0d00;
ROUTINE void __stack_chk_fail(void) { __builtin_trap(); }
ROUTINE void abort(void) { __builtin_trap(); }

// This is returned as 128 bits are.
struct halves {
    uint64_t low, high;
};

INLINE uint32_t digit(uint64_t low, int64_t high, int index) {
    return (index < 2 ? low : index < 4 ? high : high >> 63) >> index % 2 * 32;
}

ROUTINE struct halves __muloti4(uint64_t a0, int64_t a1, uint64_t b0, int64_t b1, int *overflows) {
    // Long multiplication of the numbers extended to 256 bits, in digits of 32.
    uint32_t a[8], b[8], digits[8];
#pragma nounroll
    for (int i = 0; i < 8; i++) {
        a[i] = digit(a0, a1, i), b[i] = digit(b0, b1, i), digits[i] = 0;
    }
#pragma nounroll
    for (int i = 0; i < 8; i++) {
        uint64_t sum = 0;
        for (int j = 0; i + j < 8; j++) {
            digits[i + j] = sum = (sum >> 32) + digits[i + j] + (uint64_t)a[i] * b[j];
        }
    }
    uint32_t sign = (int32_t)digits[3] >> 31;
    *overflows = digits[4] != sign || digits[5] != sign || digits[6] != sign || digits[7] != sign;
    return (struct halves){(uint64_t)digits[1] << 32 | digits[0],
                           (uint64_t)digits[3] << 32 | digits[2]};
}
