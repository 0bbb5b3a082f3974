// Reductions and scans over a sub-group. Each takes a logarithmic number of shuffles, and every
// active lane takes part in every shuffle.

//: sub_group_reduce_{OP:add,min,max}
// In a partial sub-group only lane 0 is sure to end with the whole result.
#define LANE_REDUCE(T, U, A, ...)                                                                  \
    BUILTIN T sub_group_reduce_$OP(T x) {                                                          \
        uint count = __builtin_popcountl(__lanes_where(1));                                        \
        EACH_STEP(step, STEP_LIMIT) {                                                              \
            uint source = __lane() ^ step;                                                         \
            T other = __from_lane(x, source), both = COMBINE_$OP(A, x, other);                     \
            x = source < count ? both : x;                                                         \
        }                                                                                          \
        return __from_lane(x, 0);                                                                  \
    }
LANE_TYPES(LANE_REDUCE)

//: sub_group_scan_inclusive_{OP:add,min,max}
#define LANE_SCAN(T, U, A, ...)                                                                    \
    BUILTIN T sub_group_scan_inclusive_$OP(T x) {                                                  \
        EACH_STEP(step, STEP_LIMIT) {                                                              \
            T other = __from_lane(x, __lane() - step), both = COMBINE_$OP(A, other, x);            \
            x = __lane() >= step ? both : x;                                                       \
        }                                                                                          \
        return x;                                                                                  \
    }
LANE_TYPES(LANE_SCAN)

//: sub_group_scan_exclusive_{OP:add,min,max}
#define LANE_SCAN(T, U, A, lowest, highest)                                                        \
    BUILTIN T sub_group_scan_exclusive_$OP(T x) {                                                  \
        T before = __from_lane(sub_group_scan_inclusive_$OP(x), __lane() - 1);                     \
        return __lane() ? before : (T)IDENTITY_$OP(lowest, highest);                               \
    }
LANE_TYPES(LANE_SCAN)

//: __scan_among_{OP:add,mul,min,max,and,or,xor}
// An inclusive scan over any set of at most `size` active lanes, by pointer jumping: `source` is
// the member that is `step` members before this one, or -1.
#define SCAN_AMONG(T, U, A, ...)                                                                   \
    BUILTIN T __scan_among_$OP(T x, ulong members, uint size) {                                    \
        int source = __highest_lane(members & __lanes_before());                                   \
        EACH_STEP(step, size) {                                                                    \
            T other = __from_lane(x, source), both = COMBINE_$OP(A, other, x);                     \
            int further = __from_lane(source, source);                                             \
            x = source >= 0 ? both : x;                                                            \
            source = source >= 0 ? further : -1;                                                   \
        }                                                                                          \
        return x;                                                                                  \
    }
TYPES_FOR_$OP(SCAN_AMONG)

//: sub_group_non_uniform_scan_inclusive_{OP:add,mul,min,max,and,or,xor}
#define LANE_SCAN(T, ...)                                                                          \
    BUILTIN T sub_group_non_uniform_scan_inclusive_$OP(T x) {                                      \
        return __scan_among_$OP(x, __lanes_where(1), STEP_LIMIT);                                  \
    }
TYPES_FOR_$OP(LANE_SCAN)

//: sub_group_non_uniform_scan_exclusive_{OP:add,mul,min,max,and,or,xor}
#define LANE_SCAN(T, U, A, lowest, highest)                                                        \
    BUILTIN T sub_group_non_uniform_scan_exclusive_$OP(T x) {                                      \
        ulong active = __lanes_where(1);                                                           \
        int source = __highest_lane(active & __lanes_before());                                    \
        T before = __from_lane(__scan_among_$OP(x, active, STEP_LIMIT), source);                   \
        return source >= 0 ? before : (T)IDENTITY_$OP(lowest, highest);                            \
    }
TYPES_FOR_$OP(LANE_SCAN)

//: sub_group_non_uniform_reduce_{OP:add,mul,min,max,and,or,xor}
#define LANE_REDUCE(T, ...)                                                                        \
    BUILTIN T sub_group_non_uniform_reduce_$OP(T x) {                                              \
        ulong active = __lanes_where(1);                                                           \
        return __from_lane(__scan_among_$OP(x, active, STEP_LIMIT), __highest_lane(active));       \
    }
TYPES_FOR_$OP(LANE_REDUCE)

//: sub_group_clustered_reduce_{OP:add,mul,min,max,and,or,xor}
#define LANE_REDUCE(T, ...)                                                                        \
    BUILTIN T sub_group_clustered_reduce_$OP(T x, uint size) {                                     \
        ulong members = __lanes_where(1) & __first_lanes(size) << (__lane() & -size);              \
        return __from_lane(__scan_among_$OP(x, members, size), __highest_lane(members));           \
    }
TYPES_FOR_$OP(LANE_REDUCE)

//: __logical_{OP:and,or,xor}
#define LOGICAL_and ((__lanes_where(!predicate) & members) == 0)
#define LOGICAL_or ((__lanes_where(predicate) & members) != 0)
#define LOGICAL_xor (__builtin_popcountl(__lanes_where(predicate) & members) & 1)
BUILTIN int __logical_$OP(int predicate, ulong members) { return LOGICAL_$OP; }

//: sub_group_non_uniform_{NAME:reduce,scan_inclusive,scan_exclusive}_logical_{OP:and,or,xor}
#define MEMBERS_reduce ~0UL
#define MEMBERS_scan_inclusive __first_lanes(__lane() + 1)
#define MEMBERS_scan_exclusive __lanes_before()
BUILTIN int sub_group_non_uniform_$NAME_logical_$OP(int predicate) {
    return __logical_$OP(predicate, MEMBERS_$NAME);
}

//: sub_group_clustered_reduce_logical_{OP:and,or,xor}
BUILTIN int sub_group_clustered_reduce_logical_$OP(int predicate, uint size) {
    return __logical_$OP(predicate, __first_lanes(size) << (__lane() & -size));
}
