// HVX by intrinsics, and plain loops for clang to vectorise.

#include <hexagon_types.h>
#include <hvx_hexagon_protos.h>
#include <stdint.h>

void saturating_add(HVX_Vector *out, const HVX_Vector *a, const HVX_Vector *b, int bytes) {
    for (int i = 0; i < bytes / 128; i++) {
        out[i] = Q6_Vub_vadd_VubVub_sat(a[i], b[i]);
    }
}

void dot_fours(HVX_Vector *out, const HVX_Vector *a, const HVX_Vector *b, int bytes) {
    for (int i = 0; i < bytes / 128; i++) {
        out[i] = Q6_Vw_vrmpy_VubVb(a[i], b[i]);
    }
}

typedef uint8_t bytes128 __attribute__((vector_size(128)));

void mix(bytes128 *out, const bytes128 *a, const bytes128 *b, int bytes) {
    for (int i = 0; i < bytes / 128; i++) {
        out[i] = (a[i] >> 1) ^ b[i];
    }
}

void larger(HVX_UVector *out, const HVX_UVector *a, const HVX_UVector *b, int bytes) {
    for (int i = 0; i < bytes / 128; i++) {
        out[i] = Q6_Vub_vmax_VubVub(a[i], b[i]);
    }
}

void plain_loop(uint8_t *out, const uint8_t *a, const uint8_t *b, int bytes) {
    for (int i = 0; i < bytes; i++) {
        out[i] = (a[i] + b[i] + 1) / 2;
    }
}
