// The convert_ functions (section 6.2.3 of the specification). None changes the processor's
// rounding mode: each rounds to nearest and then corrects the result.

//: __outward{R:,_rte,_rtz,_rtp,_rtn}
#define OUTWARD false
#define OUTWARD_rte false
#define OUTWARD_rtz false
#define OUTWARD_rtp !negative
#define OUTWARD_rtn negative
// Whether the rounding mode rounds an inexact number of this sign away from zero.
BUILTIN bool __outward$R(bool negative) { return OUTWARD$R; }

//: __whole{R:,_rtz}
// A cast drops the fraction anyway.
#define __whole$R(x) (x)

//: __whole_rte
#define __whole_rte(x) rint(x)

//: __whole_rtp
#define __whole_rtp(x) ceil(x)

//: __whole_rtn
#define __whole_rtn(x) floor(x)

//: convert_{T:char,uchar,short,ushort,int,uint,long,ulong}{R:,_rte,_rtz,_rtp,_rtn}
#define FROM_INTEGER(A, S, U)                                                                      \
    BUILTIN $T convert_$T$R(A x) { return x; }
// Convert through int. On Hexagon, a narrow lane that is out of range would corrupt its neighbours.
#define FROM_REAL(A, S, U)                                                                         \
    BUILTIN $T convert_$T$R(A x) {                                                                 \
        return sizeof($T) < 4 ? ($T)(int)__whole$R(x) : ($T)__whole$R(x);                          \
    }
INTEGER_TYPES(SCALAR, FROM_INTEGER)
REAL_TYPES(SCALAR, FROM_REAL)

//: convert_{T:char,uchar,short,ushort,int,uint,long,ulong}_sat{R:,_rte,_rtz,_rtp,_rtn}
#define FROM_INTEGER(A, S, U)                                                                      \
    BUILTIN $T convert_$T_sat$R(A x) {                                                             \
        A low = (long)LOWEST(A) < (long)LOWEST($T) ? (A)LOWEST($T) : LOWEST(A);                    \
        A high = (ulong)HIGHEST(A) > (ulong)HIGHEST($T) ? (A)HIGHEST($T) : HIGHEST(A);             \
        x = x < low ? low : x;                                                                     \
        return x > high ? high : x;                                                                \
    }
// If type A cannot represent the largest integer, that integer rounds up to the first value that is
// out of range. Otherwise the number is clamped before it is converted.
#define FROM_REAL(A, S, U)                                                                         \
    BUILTIN $T convert_$T_sat$R(A x) {                                                             \
        x = __whole$R(x);                                                                          \
        if (sizeof($T) < 4) {                                                                      \
            x = IS_SIGNED($T) && x != x ? 0 : x;                                                   \
            x = x > LOWEST($T) ? x : LOWEST($T);                                                   \
            return (int)(x < HIGHEST($T) ? x : HIGHEST($T));                                       \
        }                                                                                          \
        bool low = x <= (A)LOWEST($T), high = x >= (A)HIGHEST($T);                                 \
        $T within = low | high | (x != x) ? 0 : x;                                                 \
        return low ? LOWEST($T) : high ? HIGHEST($T) : within;                                     \
    }
INTEGER_TYPES(SCALAR, FROM_INTEGER)
FLOAT_AND_DOUBLE(SCALAR, FROM_REAL)
BUILTIN $T convert_$T_sat$R(half x) { return convert_$T_sat$R((float)x); }

//: convert_{T:half,float,double}{R:,_rte}
#define FROM_ANY(A, S, U)                                                                          \
    BUILTIN $T convert_$T$R(A x) { return x; }
ALL_TYPES(SCALAR, FROM_ANY)

//: __correct{R:_rtz,_rtp,_rtn}
// Moves `nearest` to its neighbour if it lies on the wrong side of the exact number.
#define CORRECT(T, S, U)                                                                           \
    BUILTIN T __correct$R(T nearest, bool above, bool below) {                                     \
        S bits = BITS_AS(S, nearest);                                                              \
        bool negative = bits < 0;                                                                  \
        bool inside = negative ? above : below, outside = negative ? below : above;                \
        return BITS_AS(T, (S)(bits + (__outward$R(negative) ? inside : -outside)));                \
    }
REAL_TYPES(SCALAR, CORRECT)

//: convert_{T:float,double}{R:_rtz,_rtp,_rtn}
#define FROM_INTEGER(A, S, U)                                                                      \
    BUILTIN $T convert_$T$R(A x) {                                                                 \
        $T nearest = x;                                                                            \
        bool beyond = nearest >= ($T)(HIGHEST(A) / 2 + 1) * 2;                                     \
        A back = beyond ? 0 : nearest;                                                             \
        return __correct$R(nearest, beyond | (back > x), !beyond & (back < x));                    \
    }
#define FROM_REAL(A, S, U)                                                                         \
    BUILTIN $T convert_$T$R(A x) { return __correct$R(($T)x, ($T)x > x, ($T)x < x); }
INTEGER_TYPES(SCALAR, FROM_INTEGER)
REAL_TYPES(SCALAR, FROM_REAL)

//: convert_half{R:_rtz,_rtp,_rtn}
// A float holds every integer in the range of half exactly.
#define FROM_REAL(A, S, U)                                                                         \
    BUILTIN half convert_half$R(A x) { return __correct$R((half)x, (half)x > x, (half)x < x); }
#define FROM_INTEGER(A, S, U)                                                                      \
    BUILTIN half convert_half$R(A x) { return convert_half$R((float)x); }
REAL_TYPES(SCALAR, FROM_REAL)
INTEGER_TYPES(SCALAR, FROM_INTEGER)

//: convert_{T:char,uchar,short,ushort}{N:2,3,4,8,16}
#define FROM_VECTOR(A, S, U)                                                                       \
    BUILTIN $T$N convert_$T$N(A##$N x) {                                                           \
        return __builtin_convertvector(__builtin_convertvector(x, int$N), $T$N);                   \
    }
ALL_TYPES(SCALAR, FROM_VECTOR)

//: convert_{T:int,uint,long,ulong,half,float,double}{N:2,3,4,8,16}
#define FROM_VECTOR(A, S, U)                                                                       \
    BUILTIN $T$N convert_$T$N(A##$N x) { return __builtin_convertvector(x, $T$N); }
ALL_TYPES(SCALAR, FROM_VECTOR)

//: convert_{T:char,uchar,short,ushort,int,uint,long,ulong,half,float,double}{N:2,3,4,8,16}{R:_rte,_rtz,_rtp,_rtn}
#define FROM_VECTOR(A, S, U)                                                                       \
    BUILTIN $T$N convert_$T$N$R(A##$N x) { LANES($N, $T, convert_$T$R(x[i])) }
ALL_TYPES(SCALAR, FROM_VECTOR)

//: convert_{T:char,uchar,short,ushort,int,uint,long,ulong}{N:2,3,4,8,16}_sat{R:,_rte,_rtz,_rtp,_rtn}
#define FROM_VECTOR(A, S, U)                                                                       \
    BUILTIN $T$N convert_$T$N_sat$R(A##$N x) { LANES($N, $T, convert_$T_sat$R(x[i])) }
ALL_TYPES(SCALAR, FROM_VECTOR)
