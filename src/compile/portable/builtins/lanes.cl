// What the sub-group and work-group functions are made of. A sub-group is a run of work-items with
// consecutive linear local ids, and a lane is a work-item's position in its sub-group.

//: __max_lanes
// A power of two up to 64. It becomes a constant only when the kernel is lowered.
ulong __tgrt_sub_group_size(void) __attribute__((const));
BUILTIN uint __max_lanes(void) { return __tgrt_sub_group_size(); }

//: __lane
ulong __tgrt_sub_group_local_id(void) __attribute__((const));
BUILTIN uint __lane(void) { return __tgrt_sub_group_local_id(); }

//: __lanes_where
// A bit for each active lane whose predicate is not 0. Without `nomerge`, older versions of LLVM
// move equal calls out of the two sides of a branch, which changes the set of active lanes.
ulong __tgrt_sub_group_ballot(uint predicate) __attribute__((convergent, nomerge));
BUILTIN ulong __lanes_where(uint predicate) { return __tgrt_sub_group_ballot(predicate != 0); }

//: __first_lanes
// The bits of the first `count` lanes, for a count of 1 to 64.
BUILTIN ulong __first_lanes(uint count) { return ~0UL >> (64 - count); }

//: __lanes_before
BUILTIN ulong __lanes_before(void) { return (1UL << __lane()) - 1; }

//: __lowest_lane __highest_lane
// Both give -1 for no lanes.
BUILTIN int __lowest_lane(ulong lanes) { return lanes ? __builtin_ctzl(lanes) : -1; }
BUILTIN int __highest_lane(ulong lanes) { return lanes ? 63 - __builtin_clzl(lanes) : -1; }

//: LANE_TYPES LANE_INTEGERS
// Expands `DEFINE(T, U, A, lowest, highest)`. U is the unsigned integer of T's size, and A is the
// type in which T is added and multiplied, so that signed integers wrap.
#define LANE_INTEGER(DEFINE, T, U, A) DEFINE(T, U, A, LOWEST(T), HIGHEST(T))
#define LANE_INTEGERS(DEFINE)                                                                      \
    LANE_INTEGER(DEFINE, char, uchar, uint)                                                        \
    LANE_INTEGER(DEFINE, uchar, uchar, uint)                                                       \
    LANE_INTEGER(DEFINE, short, ushort, uint)                                                      \
    LANE_INTEGER(DEFINE, ushort, ushort, uint)                                                     \
    LANE_INTEGER(DEFINE, int, uint, uint)                                                          \
    LANE_INTEGER(DEFINE, uint, uint, uint)                                                         \
    LANE_INTEGER(DEFINE, long, ulong, ulong) LANE_INTEGER(DEFINE, ulong, ulong, ulong)
#define LANE_REAL(DEFINE, T, U) DEFINE(T, U, T, -__builtin_inff(), __builtin_inff())
#define LANE_TYPES(DEFINE)                                                                         \
    LANE_INTEGERS(DEFINE)                                                                          \
    LANE_REAL(DEFINE, half, ushort) LANE_REAL(DEFINE, float, uint) LANE_REAL(DEFINE, double, ulong)

//: __from_lane
// The value that `x` has in `lane`, modulo the size. It is unspecified if that lane is inactive.
uint __tgrt_sub_group_shuffle(uint value, uint lane) __attribute__((convergent, nomerge));
#define FROM_LANE(T, U, ...)                                                                       \
    BUILTIN T __from_lane(T x, uint lane) {                                                        \
        ulong bits = BITS_AS(U, x), result = __tgrt_sub_group_shuffle(bits, lane);                 \
        if (sizeof(T) == 8) {                                                                      \
            result |= (ulong)__tgrt_sub_group_shuffle(bits >> 32, lane) << 32;                     \
        }                                                                                          \
        return BITS_AS(T, (U)result);                                                              \
    }
LANE_TYPES(FROM_LANE)

//: __items_in_group
BUILTIN uint __items_in_group(void) {
    return (uint)get_local_size(0) * (uint)get_local_size(1) * (uint)get_local_size(2);
}

//: EACH_STEP
// Runs the next statement with `step` = 1, 2, 4 and so on, below `limit`. The loop has a constant
// count so that it is unrolled, and the steps that are not needed disappear after lowering.
#define EACH_STEP(step, limit)                                                                     \
    _Pragma("unroll") for (uint step = 1; step < 64; step *= 2) if (step < (limit))

//: STEP_LIMIT
// A step past the sub-group's size changes nothing. On NVIDIA's GPUs such a step costs less than
// the vote that a branch around each step would need.
#ifdef __NVPTX__
#define STEP_LIMIT 32
#else
#define STEP_LIMIT __max_lanes()
#endif

//: COMBINE_{OP:add,mul,min,max,and,or,xor}
// As `fmin` and `fmax` do, `min` and `max` ignore a NaN.
#define COMBINE_add(A, a, b) ((A)(a) + (A)(b))
#define COMBINE_mul(A, a, b) ((A)(a) * (A)(b))
#define COMBINE_min(A, a, b) (((b) < (a)) | ((a) != (a)) ? (b) : (a))
#define COMBINE_max(A, a, b) (((b) > (a)) | ((a) != (a)) ? (b) : (a))
#define COMBINE_and(A, a, b) ((a) & (b))
#define COMBINE_or(A, a, b) ((a) | (b))
#define COMBINE_xor(A, a, b) ((a) ^ (b))
#define IDENTITY_add(lowest, highest) 0
#define IDENTITY_mul(lowest, highest) 1
#define IDENTITY_min(lowest, highest) highest
#define IDENTITY_max(lowest, highest) lowest
#define IDENTITY_and(lowest, highest) ~0
#define IDENTITY_or(lowest, highest) 0
#define IDENTITY_xor(lowest, highest) 0

//: TYPES_FOR_{OP:add,mul,min,max}
#define TYPES_FOR_$OP LANE_TYPES

//: TYPES_FOR_{OP:and,or,xor}
#define TYPES_FOR_$OP LANE_INTEGERS
