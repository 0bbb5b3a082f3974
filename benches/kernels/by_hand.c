// Hand-vectorised versions of three kernels in portable/, which show what the processor can do.
//
// Each takes the arguments of its OpenCL C version and then a group id, and a group computes BAND
// rows or 4 * BAND bodies. Sizes are multiples of 64. The vectors are the widest that there are.
#include <string.h>

#if defined(__AVX512F__)
#include <immintrin.h>
#define LANES 16
#define ESTIMATE_RSQRT _mm512_rsqrt14_ps
#elif defined(__AVX__)
#include <immintrin.h>
#define LANES 8
#define ESTIMATE_RSQRT _mm256_rsqrt_ps
#elif defined(__x86_64__)
#include <immintrin.h>
#define LANES 4
#define ESTIMATE_RSQRT _mm_rsqrt_ps
#else
#include <arm_neon.h>
#define LANES 4
#define ESTIMATE_RSQRT(x) (vrsqrteq_f32(x) * vrsqrtsq_f32((x) * vrsqrteq_f32(x), vrsqrteq_f32(x)))
#endif

#pragma clang fp contract(fast)
#define BAND 16
#define WIDE __attribute__((min_vector_width(32 * LANES)))
#define EACH(i, count) _Pragma("unroll") for (int i = 0; i < (count); i++)

typedef float Floats __attribute__((ext_vector_type(LANES), aligned(4)));
typedef int Ints __attribute__((ext_vector_type(LANES), aligned(4)));

// A step of Newton's method gives twice the reciprocal root, so the sums are 8 times too large.
WIDE void gravity(float *restrict out, const float *restrict bodies, int n, int group) {
    for (int first = group * 4 * BAND; first < (group + 1) * 4 * BAND; first += 2 * LANES) {
        Floats here[2][3], pull[2][3] = {{0}};
        EACH(v, 2) EACH(axis, 3) EACH(lane, LANES) {
            here[v][axis][lane] = bodies[4 * (first + v * LANES + lane) + axis];
        }
        for (const float *other = bodies; other < bodies + 4 * n; other += 4) {
            EACH(v, 2) {
                Floats offset[3], squared = 0.01f;
                EACH(axis, 3) {
                    offset[axis] = other[axis] - here[v][axis];
                    squared += offset[axis] * offset[axis];
                }
                Floats nearness = ESTIMATE_RSQRT(squared);
                nearness *= 3 - squared * nearness * nearness;
                Floats strength = (other[3] * nearness) * (nearness * nearness);
                EACH(axis, 3) { pull[v][axis] += offset[axis] * strength; }
            }
        }
        EACH(v, 2) EACH(lane, LANES) EACH(axis, 4) {
            out[4 * (first + v * LANES + lane) + axis] =
                axis < 3 ? pull[v][axis][lane] / (8 * n) : 0;
        }
    }
}

// Adds one row of pixels to four vectors in each of two rows of output, which share the loads. A
// row of output whose weights are null is out of the pixels' reach.
static inline __attribute__((always_inline)) void
add_row(Floats sums[2][4], const float *pixels, const float *upper, const float *lower, int side) {
    for (int dx = 0; dx < side; dx++) {
        EACH(v, 4) {
            Floats loaded = *(const Floats *)(pixels + v * LANES + dx);
            if (upper)
                sums[0][v] += loaded * upper[dx];
            if (lower)
                sums[1][v] += loaded * lower[dx];
        }
    }
}

// Copies its band with the borders filled in, so that the inner loop clamps nothing.
WIDE void convolution(float *restrict out, const float *restrict in, const float *restrict filter,
                      int width, int height, int radius, int group) {
    const int side = 2 * radius + 1;
    float band[BAND + 2 * radius][width + 2 * radius];
    for (int y = 0; y < BAND + 2 * radius; y++) {
        int from = group * BAND + y - radius;
        const float *row = in + width * (from < 0 ? 0 : from < height ? from : height - 1);
        memcpy(band[y] + radius, row, width * sizeof *row);
        for (int x = 0; x < radius; x++)
            band[y][x] = row[0], band[y][radius + width + x] = row[width - 1];
    }
    __builtin_assume(filter != NULL);
    for (int y = 0; y < BAND; y += 2) {
        for (int x = 0; x < width; x += 4 * LANES) {
            Floats sums[2][4] = {{0}};
            add_row(sums, &band[y][x], filter, NULL, side);
            for (int dy = 1; dy < side; dy++)
                add_row(sums, &band[y + dy][x], filter + dy * side, filter + (dy - 1) * side, side);
            add_row(sums, &band[y + side][x], NULL, filter + (side - 1) * side, side);
            EACH(row, 2) EACH(v, 4) {
                *(Floats *)(out + (group * BAND + y + row) * width + x + v * LANES) = sums[row][v];
            }
        }
    }
}

// Four rows advance together, to hide the latency. A point that has escaped never comes back, so
// it needs no mask.
WIDE void mandelbrot(int *out, int side, int limit, int group) {
    for (int top = group * BAND; top < (group + 1) * BAND; top += 4) {
        for (int left = 0; left < side; left += LANES) {
            Floats real, x[4] = {0}, y[4] = {0};
            Ints steps[4] = {0};
            EACH(lane, LANES) { real[lane] = (left + lane) * (3.0f / side) - 2; }
            for (int step = 0; step < limit; step++) {
                Ints any = 0;
                EACH(v, 4) {
                    Floats yy = y[v] * y[v];
                    Ints inside = x[v] * x[v] + yy <= 4;
                    steps[v] -= inside;
                    any |= inside;
                    y[v] = (x[v] + x[v]) * y[v] + ((top + v) * (3.0f / side) - 1.5f);
                    x[v] = x[v] * x[v] + (real - yy);
                }
                if (!__builtin_reduce_or(any))
                    break;
            }
            EACH(v, 4) { *(Ints *)(out + (top + v) * side + left) = steps[v]; }
        }
    }
}
