#include <math.h>
#include <stdint.h>

// Divides one row by its root mean square.
void rms_norm(float *restrict y, const float *restrict x, int64_t width, float eps, int64_t row) {
    x += row * width;
    y += row * width;
    double sum = 0;
    for (int64_t i = 0; i < width; i++)
        sum += x[i] * x[i];
    float scale = 1 / sqrtf((float)(sum / width) + eps);
    for (int64_t i = 0; i < width; i++)
        y[i] = x[i] * scale;
}
