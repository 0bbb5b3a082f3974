// Appended to a user's source to find out about its types; see signature.rs.
//
// TGRT_MEASURE defines a kernel whose required group size is (the size of T, the class of T, 1).
// The classes are 1 bytes, 2 signed, 3 unsigned and 4 float. Without clang, every class is bytes.

#ifdef __clang__
// Some drivers print a count of warnings on the process's standard error.
#pragma clang diagnostic ignored "-Weverything"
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

// TGRT_ELEMENT defines a kernel whose required group size starts with a code for the scalar type
// inside T, looking through vectors and up to three levels of arrays. Without clang's built-ins
// the build fails, and the element type stays unknown.

#define TGRT_IS_ARRAY(T)                                                                           \
    (__builtin_classify_type(*(__private T *)0) == 5 ||                                            \
     __builtin_classify_type(*(__private T *)0) == 14)
#define TGRT_ARRAY_ITEM(T)                                                                         \
    __typeof__(*__builtin_choose_expr(TGRT_IS_ARRAY(T), *(__private T *)0, (__private T *)0))
#define TGRT_LANES(T, A)                                                                           \
    (TGRT_IS(T, A) || TGRT_IS(T, A __attribute__((ext_vector_type(2)))) ||                         \
     TGRT_ANY(T, A __attribute__((ext_vector_type(3))), A __attribute__((ext_vector_type(4))),     \
              A __attribute__((ext_vector_type(8))), A __attribute__((ext_vector_type(16)))))
#ifdef cl_khr_fp64
#define TGRT_DOUBLE(T) TGRT_LANES(T, double)
#else
#define TGRT_DOUBLE(T) 0
#endif

// An enum is compatible with its integer type, but not with another enum.
enum tgrt_enum { tgrt_enumerator };

// clang-format off
#define TGRT_INDEX(T)                                                                              \
    (TGRT_IS(T, uint) && !TGRT_IS(T, enum tgrt_enum) ? 2 : TGRT_IS(T, char) ? 3 :                  \
     TGRT_LANES(T, char) || TGRT_IS(T, signed char) ? 4 : TGRT_LANES(T, uchar) ? 5 :               \
     TGRT_LANES(T, short) ? 6 : TGRT_LANES(T, ushort) ? 7 : TGRT_LANES(T, int) ? 8 :               \
     TGRT_LANES(T, uint) ? 9 : TGRT_LANES(T, long) ? 10 : TGRT_LANES(T, ulong) ? 11 :              \
     TGRT_LANES(T, half) ? 12 : TGRT_LANES(T, float) ? 13 : TGRT_DOUBLE(T) ? 14 : 1)
// clang-format on

#define TGRT_ELEMENT(name, T)                                                                      \
    typedef TGRT_ARRAY_ITEM(T) name##_1;                                                           \
    typedef TGRT_ARRAY_ITEM(name##_1) name##_2;                                                    \
    typedef TGRT_ARRAY_ITEM(name##_2) name##_3;                                                    \
    __attribute__((reqd_work_group_size(TGRT_INDEX(name##_3), 1, 1))) __kernel void name(void) {}
