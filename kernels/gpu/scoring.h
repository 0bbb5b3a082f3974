/* The parts of tgk_scoring that softmax and attention share. */
#include "task.h"

INLINE float alibi_slope(float max_bias, int head, int heads) {
    if (!(max_bias > 0))
        return 1;
    int power = 1 << (31 - clz(heads));
    float steps = head < power ? head + 1 : head - power + 0.5f;
    return exp2(-max_bias * steps / power);
}

INLINE float sink_of(INPUT(sinks), Index head) {
    return sinks_data ? ((global const float *)ROW(sinks, 0, 0, 0))[head] : -INFINITY;
}

/* The largest score starts from this, and not from -infinity, so that subtracting it from a hidden
   key's score gives no NaN. */
#define NO_SCORE (-FLT_MAX)

/* Given the sum of exp(score - largest) over the keys, returns the factor that makes those terms
   the softmax's weights. */
INLINE float softmax_factor(float largest, float sum, float sink) {
    return sum == 0 ? 0 : 1 / (sum + exp(sink - largest));
}
