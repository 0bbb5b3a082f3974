// Seeded tensors, their values as doubles, and the results that a program should give.
//
// Every tensor lies in one buffer, between guard bytes that read as NaN. The host keeps a copy of
// the buffer as it is before the program runs, and the references read that copy.

#ifndef TENSORS_H
#define TENSORS_H

#include <math.h>
#include <string.h>

#include "../../kernels/host/context.h"
#include "check.h"

extern tgk_context *context;
extern tgk_program *program;

// An element's index along each axis.
typedef struct {
    int64_t i0, i1, i2, i3;
} Place;

typedef struct {
    double value, tolerance;
} Expected;

// Loops over the first element of each row.
#define EACH_ROW(p, t)                                                                             \
    for (Place p = {0}; p.i3 < (t).shape[3]; p.i3++)                                               \
        for (p.i2 = 0; p.i2 < (t).shape[2]; p.i2++)                                                \
            for (p.i1 = 0; p.i0 = 0, p.i1 < (t).shape[1]; p.i1++)
#define ALONG_ROW(p, t) for (p.i0 = 0; p.i0 < (t).shape[0]; p.i0++)
#define EACH(p, t) EACH_ROW(p, t) ALONG_ROW(p, t)

// A case's `needs`, if a sample leaves the case out.
enum { NOT_IN_SAMPLES = 1 };

// Whether to include item `index` of a list. A sample includes one item of each list.
bool sampled(size_t index, size_t count);

uint32_t random_word(void);

// Returns a dense tensor of random values. It has room to be packed if it is a matrix.
tgk_tensor tensor(tgk_type type, int64_t length0, int64_t length1, int64_t length2,
                  int64_t length3);
tgk_tensor matrix(tgk_type type, int64_t length, int64_t rows);

// Sets every code in a row of a quantised matrix from one byte, and keeps the F16 scales.
void fill_codes(const tgk_tensor *t, int64_t row, uint8_t byte);

// These reach the host's copy. Indices wrap around, and an absent tensor reads as 0.
uint8_t *bytes_at(const tgk_tensor *t, Place p);
double get(const tgk_tensor *t, Place p);
void set(const tgk_tensor *t, Place p, double value);

// The nearest value of a float type, with ties to even.
double rounded(tgk_type type, double value);

// Lets the program change `bytes` bytes from `offset` on.
void allow_writes(int64_t offset, int64_t bytes);

// Returns the results to fill in for a dense output, in the order of EACH. A tolerance of 0 also
// compares the signs of zeros.
Expected *expect(const tgk_tensor *out, const char *name);

// Runs the program from the host's copy, and checks its status, the results and all other bytes.
// It then clears the program and frees the tensors.
void run_and_check(tg_cancel_check stop, void *user, tg_status status);

#endif
