// What the header test needs after cuda.h.

static_assert(CUDA_VERSION >= 12000, "older headers lack the _v1 structures");
