// The kernels' macros for plain C. Another language defines the same names in a file like this.

// With no header to check, each of the suite's thousands of cache hits is cheap even under Wine.
typedef __INT8_TYPE__ i8;
typedef __UINT8_TYPE__ u8;
typedef __INT16_TYPE__ i16;
typedef __UINT16_TYPE__ u16;
typedef __INT32_TYPE__ i32;
typedef __UINT32_TYPE__ u32;
typedef __INT64_TYPE__ i64;
typedef __UINT64_TYPE__ u64;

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
