// Appended to a user's source: makes a kernel whose required group size is a type's size, then its
// class (1 bytes, 2 signed, 3 unsigned, 4 float). Without clang's built-ins, everything is bytes.

#ifdef __clang__
#define TGRT_IS(T, A) __builtin_types_compatible_p(T, A)
#define TGRT_ANY(T, A, B, C, D) (TGRT_IS(T, A) || TGRT_IS(T, B) || TGRT_IS(T, C) || TGRT_IS(T, D))
#define TGRT_SIGNED(T) (TGRT_ANY(T, char, short, int, long) || TGRT_IS(T, signed char))
#define TGRT_UNSIGNED(T) TGRT_ANY(T, uchar, ushort, uint, ulong)
#define TGRT_FLOAT(T) (__builtin_classify_type(*(__private T *)0) == 8)
#define TGRT_CLASS(T) (TGRT_SIGNED(T) ? 2 : TGRT_UNSIGNED(T) ? 3 : TGRT_FLOAT(T) ? 4 : 1)
#else
#define TGRT_CLASS(T) 1
#endif

#define TGRT_MEASURE(name, T)                                                                      \
    __attribute__((reqd_work_group_size(sizeof(T), TGRT_CLASS(T), 1))) __kernel void name(void) {}
