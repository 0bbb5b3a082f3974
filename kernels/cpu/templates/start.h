/* The start of every kernel that the ONNX exporter writes.

   The exporter completes the templates in this folder for one node's shapes. One source serves
   every target, so the vector width comes from the compiler's macros. Before a template it defines:

   - ENTRY, the name that the kernel has in traces;
   - PARAMETERS and ARGUMENTS: the kernel's tensors and the model's variable lengths;
   - ROWS and COLUMNS: the result as a matrix, which may depend on those lengths;
   - finish(ARGUMENTS, row, first, count, values), which applies the operations that are fused after
     the node to `count` columns of one row, and stores them. */
#pragma once

#ifndef LANES
#if defined(__AVX512BW__)
#define LANES 16
#elif defined(__AVX2__)
#define LANES 8
#else
#define LANES 4
#endif
#endif

#include "../vector.h"
#include "scalars.h"
