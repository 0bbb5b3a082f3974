/* Tuned kernels for neural networks, on any device of libtgrt.

   Add operations to a program, then run the program. The first run compiles the kernels that the
   operations need, and records their launches as a graph. Later runs replay the graph.

   The library is a client of libtgrt's public API. Link it statically: its ABI is not stable. */
#ifndef TGRT_KERNELS_H
#define TGRT_KERNELS_H

#include <stdbool.h>

#include <tgrt.h>

#include "tgrt_kernels_types.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Returns the message of this thread's last failure in a tgk_ function. */
const char *tgk_last_error(void);

/* ---- Tensors ---- */

/* A view of a buffer. Axis 0 is the innermost, and a *row* is the elements along it. Unused axes
   have length 1. A zeroed struct is an absent tensor. Two lengths must be equal unless an operation
   says otherwise. The caller keeps every element inside the buffer. */
typedef struct {
    tg_buffer *buffer;
    int64_t offset; /* in bytes */
    tgk_type type;
    bool packed; /* tgk_pack has rearranged this matrix */
    int64_t shape[4];
    int64_t stride[4]; /* in bytes; along axis 0, from one block to the next */
} tgk_tensor;

/* Returns a tensor with no gaps between its elements. */
tgk_tensor tgk_dense(tg_buffer *buffer, int64_t offset, tgk_type type, int64_t length0,
                     int64_t length1, int64_t length2, int64_t length3);

/* ---- Contexts and programs ---- */

/* The compiled kernels and the temporary memory for one queue. A context and its programs may be
   used by one thread at a time. */
typedef struct tgk_context tgk_context;

/* A list of operations that run in order. */
typedef struct tgk_program tgk_program;

/* Creates a context. The device and the queue must outlive it. */
tg_status tgk_context_create(tg_device *device, tg_queue *queue, tgk_context **out);

/* Sets how many CPU threads later operations use. 0, the default, means all of libtgrt's. */
tg_status tgk_context_set_threads(tgk_context *context, uint32_t threads);

/* Frees a context. Free its programs first. */
void tgk_context_free(tgk_context *context);

tg_status tgk_program_create(tgk_context *context, tgk_program **out);

/* Removes the operations, and keeps the recorded graph. If the operations that are added next
   differ only in the number of keys that attention reads, that graph serves them too. */
void tgk_program_clear(tgk_program *program);

/* Returns a dense tensor that holds a value from one operation of the program to a later one. */
tgk_tensor tgk_temporary(tgk_program *program, tgk_type type, int64_t length0, int64_t length1,
                         int64_t length2, int64_t length3);

/* Queues the program's operations. The buffers that they name must not have been freed.

   If `stop` is not NULL, the program is queued and waited for in parts. `stop(user)` is called
   before each part and while compiling, and a nonzero result gives TG_ERROR_CANCELLED. */
tg_status tgk_program_run(tgk_program *program, tg_cancel_check stop, void *user);

/* Frees a program, and with it the graph's references to buffers. Queued work still runs. */
void tgk_program_free(tgk_program *program);

/* ---- Operations ----

   Each function adds an operation to `program`, or returns TG_ERROR_UNSUPPORTED and adds nothing.
   Every device supports the same operations. With a NULL `program`, a function only checks the
   operation, and ignores the tensors' buffers.

   "Float" means F32, F16 or BF16. Rows must have no gaps, except in tgk_map. An output may be the
   very same tensor as an input, except in tgk_linear and tgk_attention. It must not overlap an
   input in any other way. */

/* Returns the bytes that a dense matrix takes when it is packed, or 0 if it cannot be packed.
   Packing pads the number of rows to a multiple of at most 32. */
int64_t tgk_packed_bytes(const tgk_tensor *matrix);

/* Rearranges a dense matrix in place, into the order in which tgk_linear reads it fastest on this
   device. Set `packed` in the tensor for later operations. Only the weights of tgk_linear and the
   input of tgk_copy_rows may be packed. */
tg_status tgk_pack(tgk_program *program, const tgk_tensor *matrix);

/* Restores the bytes that tgk_pack rearranged. */
tg_status tgk_unpack(tgk_program *program, const tgk_tensor *matrix);

/* out = function(in), or function(in) `combine` other.

   The tensors are floats, with any strides. An input repeats along an axis if it is shorter than
   `out`, and its length must then divide out's. I32 can be copied to I32. */
typedef struct {
    tgk_tensor out, in, other;
    tgk_function function;
    float p, q;
    tgk_operator combine;
} tgk_map_op;

tg_status tgk_map(tgk_program *program, const tgk_map_op *op);

/* Copies rows and converts their type. `out` is a float type, Q8_0, Q4_0 or Q5_0. `in` is a float
   or quantised type. I32 can be copied to I32.

   Either list of indices may be present: I32 or I64, with an index for each row that is copied.
   Its axes 0 to 2 match the rows' axes 1 to 3, and it repeats along axes 1 and 2. A row whose index
   is out of range is skipped. */
typedef struct {
    tgk_tensor out, in;
    tgk_tensor out_indices; /* scatter: row i of `in` goes to row out_indices[i] */
    tgk_tensor in_indices;  /* gather: row i of `out` comes from row in_indices[i] */
} tgk_copy_rows_op;

tg_status tgk_copy_rows(tgk_program *program, const tgk_copy_rows_op *op);

/* Normalises a row, multiplies it by `gain` and adds `bias`. Both are optional: one row of F32. */
typedef struct {
    tgk_norm_kind kind;
    float epsilon;
    tgk_tensor gain, bias;
} tgk_normalisation;

/* Normalises each row. The tensors are F32. */
typedef struct {
    tgk_tensor out, in;
    tgk_normalisation norm;
} tgk_norm_op;

tg_status tgk_norm(tgk_program *program, const tgk_norm_op *op);

/* One matrix of a tgk_linear_op. Element (n, m) of `out` is
   activation(dot(row n of weights, row m of the input) + bias[n]) + residual(n, m). */
typedef struct {
    tgk_tensor out;      /* F32 */
    tgk_tensor weights;  /* float or quantised */
    tgk_tensor bias;     /* optional: one row of F32 */
    tgk_tensor residual; /* optional: F32, shaped like `out`, and it may be `out` */
} tgk_product;

enum { TGK_MAX_PRODUCTS = 3 };

/* Multiplies one input, which is first normalised if `norm` says so, by one or more matrices.

   Axes 2 and 3 are batches. If the weights have fewer, each serves a run of consecutive batches.
   For quantised weights the input is rounded to 8 bits, with a scale for every 32 elements. */
typedef struct {
    tgk_tensor in; /* float; F32 if there is a norm */
    tgk_normalisation norm;
    int count; /* of products */
    tgk_product products[TGK_MAX_PRODUCTS];
    tgk_function activation; /* TGK_IDENTITY, or TGK_RELU or a later function */
    /* There are two products, with the same `out` and no residual. It receives
       activation(first product) * second product. */
    bool gated;
} tgk_linear_op;

tg_status tgk_linear(tgk_program *program, const tgk_linear_op *op);

/* How attention scores become weights: the softmax of score * scale + slope * mask.

   The mask is optional. Its axes are (key, query, head, batch). It may have extra queries, and it
   repeats along heads and batches. -infinity hides a key, and a query that sees no key gets zeros.
   The slope is 1 unless `max_bias` is positive, and is then ALiBi's slope for the head. */
typedef struct {
    float scale, max_bias;
    tgk_tensor mask;  /* F16 or F32 */
    tgk_tensor sinks; /* optional: an F32 for each head, which joins the softmax as a last score */
} tgk_scoring;

/* The softmax of each row. The tensors are F32, with axes (key, query, head, batch). */
typedef struct {
    tgk_tensor out, in;
    tgk_scoring scoring;
} tgk_softmax_op;

tg_status tgk_softmax(tgk_program *program, const tgk_softmax_op *op);

enum { TGK_MAX_HEAD_SIZE = 576 };

/* Attention. The axes of each tensor are (element, query or key, head, batch). If the keys and
   values have fewer heads or batches, each serves a run of consecutive ones. Keys and values are
   floats, Q8_0, Q4_0 or Q5_0, and the other tensors are F32. The mask must be F16. */
typedef struct {
    tgk_tensor out, queries, keys, values;
    tgk_scoring scoring;
    float softcap; /* if not 0, a scaled score s becomes softcap * tanh(s / softcap) */
    bool causal;   /* the last query sees every key, and each earlier query sees one fewer */
} tgk_attention_op;

tg_status tgk_attention(tgk_program *program, const tgk_attention_op *op);

/* Fills `out`, a dense F32 matrix, with the rotations of rotary position embeddings (RoPE). It has
   a row for each position: the cosines of the n pairs' angles, then the sines, times `magnitude`.

   The angle of pair i is position * base^(-i / n) / divisors[i] * (scale + (1 - scale) * mix).
   The mix, which is YaRN's, is `extrapolation` up to pair `ramp_start`, and falls linearly to 0 at
   pair `ramp_end`. */
typedef struct {
    tgk_tensor out;
    tgk_tensor positions; /* one row of I32 */
    tgk_tensor divisors;  /* optional: one row of F32 */
    float base, scale, magnitude, extrapolation, ramp_start, ramp_end;
} tgk_rope_table_op;

tg_status tgk_rope_table(tgk_program *program, const tgk_rope_table_op *op);

/* Rotates 2n elements of each row, starting at element `first`, and copies the others. `out` and
   `in` have the same float type, and axes (element, head, position, batch). */
typedef struct {
    tgk_tensor out, in;
    tgk_tensor table; /* from tgk_rope_table */
    int64_t first;
    bool halves; /* pair i is elements i and n + i, and not 2i and 2i + 1 */
} tgk_rope_op;

tg_status tgk_rope(tgk_program *program, const tgk_rope_op *op);

/* For each row of the F32 matrix `in`, writes the index of its first largest element to `out`, one
   row of I32. The index is -1 if every element is NaN. */
typedef struct {
    tgk_tensor out, in;
} tgk_argmax_op;

tg_status tgk_argmax(tgk_program *program, const tgk_argmax_op *op);

#ifdef __cplusplus
}
#endif

#endif
