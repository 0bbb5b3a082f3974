// The dot products of four 8-bit integers, from cl_khr_integer_dot_product.

//: BYTE_DOT
BUILTIN int __byte_dot(uint a, bool a_is_signed, uint b, bool b_is_signed) {
#if defined(__NVPTX__) && __CUDA_ARCH__ >= 610
    int sum;
#define DP4A(types) __asm("dp4a." types " %0, %1, %2, 0;" : "=r"(sum) : "r"(a), "r"(b))
    if (a_is_signed && b_is_signed)
        DP4A("s32.s32");
    else if (a_is_signed)
        DP4A("s32.u32");
    else if (b_is_signed)
        DP4A("u32.s32");
    else
        DP4A("u32.u32");
    return sum;
#else
#define BYTE(x, i) (x##_is_signed ? (int)(x << (24 - 8 * i)) >> 24 : (int)(x >> 8 * i & 255))
#define BYTE_PRODUCT(i) (BYTE(a, i) * BYTE(b, i))
    return BYTE_PRODUCT(0) + BYTE_PRODUCT(1) + BYTE_PRODUCT(2) + BYTE_PRODUCT(3);
#endif
}
// The dot product of `a`, whose bytes have type A, and `b`, whose bytes have type B.
#define BYTE_DOT(A, B) __byte_dot(as_uint(a), IS_SIGNED(A), as_uint(b), IS_SIGNED(B))
#define BYTE_TYPES(DEFINE)                                                                         \
    DEFINE(uint, uchar, uchar)                                                                     \
    DEFINE(int, char, char) DEFINE(int, uchar, char) DEFINE(int, char, uchar)
#define BYTE_u uchar
#define BYTE_s char

//: dot
#define DOT(R, A, B)                                                                               \
    BUILTIN R dot(A##4 a, B##4 b) { return BYTE_DOT(A, B); }
BYTE_TYPES(DOT)

//: dot_acc_sat
#define DOT(R, A, B)                                                                               \
    BUILTIN R dot_acc_sat(A##4 a, B##4 b, R sum) {                                                 \
        return __builtin_elementwise_add_sat((R)BYTE_DOT(A, B), sum);                              \
    }
BYTE_TYPES(DOT)

//: dot_4x8packed_{A:u,s}{B:u,s}_{R:uint,int}
BUILTIN $R dot_4x8packed_$A$B_$R(uint a, uint b) { return BYTE_DOT(BYTE_$A, BYTE_$B); }

//: dot_acc_sat_4x8packed_{A:u,s}{B:u,s}_{R:uint,int}
BUILTIN $R dot_acc_sat_4x8packed_$A$B_$R(uint a, uint b, $R sum) {
    return __builtin_elementwise_add_sat(($R)BYTE_DOT(BYTE_$A, BYTE_$B), sum);
}
