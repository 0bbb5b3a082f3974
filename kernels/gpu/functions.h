/* The functions of one element. Every work-item of a launch takes the same branch, so choosing at
   run time costs little and saves a compile for each function. */
#include "task.h"

INLINE float sigmoid(float x) { return 1 / (1 + exp(-x)); }

INLINE float apply(int function, float x, float p, float q) {
    switch (function) {
    case TGK_CONSTANT:
        return p;
    case TGK_AFFINE:
        return x * p + q;
    case TGK_CLAMP:
        return fmax(fmin(x, q), p);
    case TGK_SQUARE:
        return x * x;
    case TGK_SQRT:
        return sqrt(x);
    case TGK_RELU:
        return x > 0 ? x : 0;
    case TGK_SIGMOID:
        return sigmoid(x);
    case TGK_TANH:
        return tanh(x);
    case TGK_SILU:
        return x * sigmoid(x);
    case TGK_GELU: /* (1 + tanh(u)) / 2 is sigmoid(2u) */
        return x * sigmoid(1.5957691216f * x * (1 + 0.044715f * x * x));
    case TGK_GELU_QUICK:
        return x * sigmoid(1.702f * x);
    default:
        return x;
    }
}

INLINE float combine(int operation, float a, float b) {
    switch (operation) {
    case TGK_ADD:
        return a + b;
    case TGK_SUBTRACT:
        return a - b;
    case TGK_MULTIPLY:
        return a * b;
    default:
        return a / b;
    }
}
