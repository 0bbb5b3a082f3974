// The work-group functions of OpenCL C 2.0. Each sub-group combines its own values, and the first
// sub-group then scans the sub-groups' totals in local memory.

//: __group_slots
// Each function passes two barriers. It writes `total` before the first, writes `running` between
// them and reads it after the second, so the next function can start with no third barrier.
#define GROUP_CELL_MEMBER(T, ...) T __as_##T;
union __group_cell {
    LANE_TYPES(GROUP_CELL_MEMBER)
};
struct __group_slot {
    union __group_cell __total, __running;
};
// One slot for each sub-group. Only a kernel may declare a `__local` variable, so scratch.rs
// defines this function.
__local struct __group_slot *__tgrt_scratch(void) __attribute__((const));
BUILTIN __local struct __group_slot *__group_slots(void) { return __tgrt_scratch(); }

//: __scan_totals_{OP:add,min,max}
// Takes each sub-group's `total` from its last lane, and stores the totals' inclusive scan. The
// first sub-group is partial only if it is the only one.
#define SCAN_TOTALS(T, U, A, ...)                                                                  \
    BUILTIN void __scan_totals_$OP(T total) {                                                      \
        __local struct __group_slot *slots = __group_slots();                                      \
        if (__lane() == get_sub_group_size() - 1) {                                                \
            slots[get_sub_group_id()].__total.__as_##T = total;                                    \
        }                                                                                          \
        barrier(CLK_LOCAL_MEM_FENCE);                                                              \
        uint count = get_sub_group_id() == 0 ? get_num_sub_groups() : 0;                           \
        T carry = 0;                                                                               \
        _Pragma("nounroll") for (uint first = 0; first < count; first += __max_lanes()) {          \
            uint slot = first + __lane();                                                          \
            T x = sub_group_scan_inclusive_$OP(slots[slot < count ? slot : 0].__total.__as_##T);   \
            x = first ? (T)COMBINE_$OP(A, carry, x) : x;                                           \
            if (slot < count) {                                                                    \
                slots[slot].__running.__as_##T = x;                                                \
            }                                                                                      \
            carry = __from_lane(x, __max_lanes() - 1);                                             \
        }                                                                                          \
        barrier(CLK_LOCAL_MEM_FENCE);                                                              \
    }
LANE_TYPES(SCAN_TOTALS)

//: __after_earlier_{OP:add,min,max}
// Combines the totals of the earlier sub-groups with `x`.
#define AFTER_EARLIER(T, U, A, ...)                                                                \
    BUILTIN T __after_earlier_$OP(T x) {                                                           \
        uint id = get_sub_group_id();                                                              \
        T earlier = __group_slots()[id ? id - 1 : 0].__running.__as_##T;                           \
        return id ? (T)COMBINE_$OP(A, earlier, x) : x;                                             \
    }
LANE_TYPES(AFTER_EARLIER)

//: work_group_reduce_{OP:add,min,max}
#define GROUP_REDUCE(T, ...)                                                                       \
    BUILTIN T work_group_reduce_$OP(T x) {                                                         \
        __scan_totals_$OP(sub_group_reduce_$OP(x));                                                \
        return __group_slots()[get_num_sub_groups() - 1].__running.__as_##T;                       \
    }
LANE_TYPES(GROUP_REDUCE)

//: work_group_scan_inclusive_{OP:add,min,max}
#define GROUP_SCAN(T, ...)                                                                         \
    BUILTIN T work_group_scan_inclusive_$OP(T x) {                                                 \
        x = sub_group_scan_inclusive_$OP(x);                                                       \
        __scan_totals_$OP(x);                                                                      \
        return __after_earlier_$OP(x);                                                             \
    }
LANE_TYPES(GROUP_SCAN)

//: work_group_scan_exclusive_{OP:add,min,max}
#define GROUP_SCAN(T, U, A, ...)                                                                   \
    BUILTIN T work_group_scan_exclusive_$OP(T x) {                                                 \
        T before = sub_group_scan_exclusive_$OP(x);                                                \
        __scan_totals_$OP(__lane() ? (T)COMBINE_$OP(A, before, x) : x);                            \
        return __after_earlier_$OP(before);                                                        \
    }
LANE_TYPES(GROUP_SCAN)

//: work_group_{NAME:all,any}
#define GROUP_VOTE_all __scan_totals_min
#define GROUP_VOTE_any __scan_totals_max
BUILTIN int work_group_$NAME(int predicate) {
    GROUP_VOTE_$NAME(sub_group_$NAME(predicate));
    return __group_slots()[get_num_sub_groups() - 1].__running.__as_int;
}

//: work_group_broadcast
#define GROUP_BROADCAST(T, ...)                                                                    \
    BUILTIN T work_group_broadcast(T value, size_t x, size_t y, size_t z) {                        \
        barrier(CLK_LOCAL_MEM_FENCE);                                                              \
        if ((get_local_id(0) == x) & (get_local_id(1) == y) & (get_local_id(2) == z)) {            \
            __group_slots()->__running.__as_##T = value;                                           \
        }                                                                                          \
        barrier(CLK_LOCAL_MEM_FENCE);                                                              \
        return __group_slots()->__running.__as_##T;                                                \
    }                                                                                              \
    BUILTIN T work_group_broadcast(T value, size_t x, size_t y) {                                  \
        return work_group_broadcast(value, x, y, 0);                                               \
    }                                                                                              \
    BUILTIN T work_group_broadcast(T value, size_t x) {                                            \
        return work_group_broadcast(value, x, 0, 0);                                               \
    }
LANE_TYPES(GROUP_BROADCAST)
