/* The names that the host code and the kernels share. This file is both C and OpenCL C. */
#ifndef TGRT_KERNELS_TYPES_H
#define TGRT_KERNELS_TYPES_H

/* Element types. The quantised types have the block formats of GGUF files. */
typedef enum {
    TGK_NONE, /* marks an optional tensor as absent */
    TGK_F32,
    TGK_F16,
    TGK_BF16,
    TGK_I32,
    TGK_I64,
    TGK_Q8_0,
    TGK_Q4_0,
    TGK_Q5_0,
    TGK_Q4_K,
    TGK_Q5_K,
    TGK_Q6_K
} tgk_type;

#define TGK_IS_FLOAT(type) ((type) >= TGK_F32 && (type) <= TGK_BF16)
#define TGK_IS_QUANTISED(type) ((type) >= TGK_Q8_0)

/* The elements and the bytes in one block. A type that is not quantised has blocks of one. */
#define TGK_BLOCK_LENGTH(type) ((type) >= TGK_Q4_K ? 256 : TGK_IS_QUANTISED(type) ? 32 : 1)
#define TGK_BLOCK_BYTES(type)                                                                      \
    ((type) == TGK_Q6_K                        ? 210                                               \
     : (type) == TGK_Q5_K                      ? 176                                               \
     : (type) == TGK_Q4_K                      ? 144                                               \
     : (type) == TGK_Q5_0                      ? 22                                                \
     : (type) == TGK_Q4_0                      ? 18                                                \
     : (type) == TGK_Q8_0                      ? 34                                                \
     : (type) == TGK_I64                       ? 8                                                 \
     : (type) == TGK_F16 || (type) == TGK_BF16 ? 2                                                 \
                                               : 4)
#define TGK_ROW_BYTES(type, length) ((length) / TGK_BLOCK_LENGTH(type) * TGK_BLOCK_BYTES(type))

/* Functions of one element x. p and q are the operation's two constants. */
typedef enum {
    TGK_IDENTITY,
    TGK_CONSTANT, /* p */
    TGK_AFFINE,   /* x * p + q */
    TGK_CLAMP,    /* x limited to the range from p to q */
    TGK_SQUARE,
    TGK_SQRT,
    TGK_RELU,
    TGK_SIGMOID,
    TGK_TANH,
    TGK_SILU,      /* x * sigmoid(x) */
    TGK_GELU,      /* the approximation with tanh */
    TGK_GELU_QUICK /* x * sigmoid(1.702 * x) */
} tgk_function;

typedef enum { TGK_ADD, TGK_SUBTRACT, TGK_MULTIPLY, TGK_DIVIDE } tgk_operator;

typedef enum {
    TGK_NO_NORM,
    TGK_RMS_NORM,  /* x / sqrt(mean(x * x) + epsilon) */
    TGK_LAYER_NORM /* the same, after subtracting the mean from x */
} tgk_norm_kind;

#endif
