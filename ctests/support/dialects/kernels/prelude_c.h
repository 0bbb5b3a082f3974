// The kernels' macros for plain C. Another language defines the same names in a file like this.

#include <stdint.h>

typedef int8_t i8;
typedef uint8_t u8;
typedef int16_t i16;
typedef uint16_t u16;
typedef int32_t i32;
typedef uint32_t u32;
typedef int64_t i64;
typedef uint64_t u64;

// Starts an entry point.
#define KERNEL void

// Qualifies the target of a buffer parameter. IR pointers are untyped, so the alignment is stated
// there explicitly. No kernel points to anything smaller than 4 bytes.
#ifdef AS_LLVM_IR
#define GLOBAL __attribute__((align_value(4)))
#else
#define GLOBAL
#endif

// Ends the parameters of a kernel that uses GROUP. Empty where the ids are built in.
#define GROUP_PARAMETERS , u32 group_0, u32 group_1, u32 group_2

// The axis is a literal 0, 1 or 2.
#define GROUP(axis) group_##axis
#define ITEM(axis) 0u
#define ITEMS(axis) 1u
