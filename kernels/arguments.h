/* The structs that the host passes to kernels by value. This file is both C and OpenCL C. */
#ifndef TGK_ARGUMENTS_H
#define TGK_ARGUMENTS_H

#include "tgrt_kernels_types.h"

#ifdef __OPENCL_VERSION__
typedef long Index;
#else
typedef __INT64_TYPE__ Index;
#endif

/* A tensor's place in the buffer that is passed just before it. The fields are tgk_tensor's. The
   offset is not added to the pointer, as OpenCL drivers accept only coarsely aligned pointers. */
typedef struct {
    Index offset, shape[4], stride[4];
} Layout;

/* The offset in bytes of a tensor's row. */
#define ROW_OFFSET(layout, i1, i2, i3)                                                             \
    ((layout).offset + (i1) * (layout).stride[1] + (i2) * (layout).stride[2] +                     \
     (i3) * (layout).stride[3])

#endif
