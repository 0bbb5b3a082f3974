#include <math.h>
#include <stdint.h>

// The softmax of one row.
void softmax(float *restrict y, const float *restrict x, int64_t width, int64_t row) {
    x += row * width;
    y += row * width;
    float largest = -INFINITY;
    for (int64_t i = 0; i < width; i++)
        largest = x[i] > largest ? x[i] : largest;
    double sum = 0;
    for (int64_t i = 0; i < width; i++)
        sum += y[i] = expf(x[i] - largest);
    float scale = (float)(1 / sum);
    for (int64_t i = 0; i < width; i++)
        y[i] *= scale;
}
