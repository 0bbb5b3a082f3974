// The sub-group functions that do no arithmetic: ids, votes, ballots, broadcasts and shuffles.

//: get_max_sub_group_size
BUILTIN uint get_max_sub_group_size(void) { return __max_lanes(); }

//: get_sub_group_local_id
BUILTIN uint get_sub_group_local_id(void) { return __lane(); }

//: sub_group_broadcast_first
#define BROADCAST_FIRST(T, ...)                                                                    \
    BUILTIN T sub_group_broadcast_first(T x) {                                                     \
        return __from_lane(x, __builtin_ctzl(__lanes_where(1)));                                   \
    }
LANE_TYPES(BROADCAST_FIRST)

//: get_sub_group_id
// The broadcast changes no value. It shows the vectoriser that all lanes have the same id.
BUILTIN uint get_sub_group_id(void) {
    uint id = (uint)get_local_linear_id() / __max_lanes();
    return ITEMS_ARE_THREADS ? id : sub_group_broadcast_first(id);
}

//: get_sub_group_size
BUILTIN uint get_sub_group_size(void) {
    uint left = __items_in_group() - get_sub_group_id() * __max_lanes();
    return left < __max_lanes() ? left : __max_lanes();
}

//: get_num_sub_groups
BUILTIN uint get_num_sub_groups(void) { return (__items_in_group() - 1) / __max_lanes() + 1; }

//: get_enqueued_num_sub_groups
BUILTIN uint get_enqueued_num_sub_groups(void) {
    uint plane = get_enqueued_local_size(0) * get_enqueued_local_size(1);
    return (plane * (uint)get_enqueued_local_size(2) - 1) / __max_lanes() + 1;
}

//: sub_group_barrier
void __tgrt_sub_group_barrier(void) __attribute__((convergent, nomerge));
BUILTIN void sub_group_barrier(cl_mem_fence_flags flags) { __tgrt_sub_group_barrier(); }
#if __OPENCL_C_VERSION__ >= 200
BUILTIN void sub_group_barrier(cl_mem_fence_flags flags, memory_scope scope) {
    bool is_wider = scope != __OPENCL_MEMORY_SCOPE_SUB_GROUP;
    if (is_wider) {
        mem_fence(flags);
    }
    __tgrt_sub_group_barrier();
    if (is_wider) {
        mem_fence(flags);
    }
}
#endif

//: sub_group_{KIND:,non_uniform_}all
BUILTIN int sub_group_$KINDall(int predicate) { return __lanes_where(!predicate) == 0; }

//: sub_group_{KIND:,non_uniform_}any
BUILTIN int sub_group_$KINDany(int predicate) { return __lanes_where(predicate) != 0; }

//: sub_group_elect
BUILTIN int sub_group_elect(void) { return __lane() == __builtin_ctzl(__lanes_where(1)); }

//: sub_group_non_uniform_all_equal
#define ALL_EQUAL(T, ...)                                                                          \
    BUILTIN int sub_group_non_uniform_all_equal(T x) {                                             \
        return __lanes_where(x != sub_group_broadcast_first(x)) == 0;                              \
    }
LANE_TYPES(ALL_EQUAL)

//: sub_group_{NAME:broadcast,non_uniform_broadcast}
#define BROADCAST_VECTOR(n, T)                                                                     \
    BUILTIN T##n sub_group_$NAME(T##n x, uint lane) { LANES(n, T, __from_lane(x[i], lane)) }
#define BROADCAST(T, ...)                                                                          \
    BUILTIN T sub_group_$NAME(T x, uint lane) { return __from_lane(x, lane); }                     \
    EACH_WIDTH(BROADCAST_VECTOR, T)
LANE_TYPES(BROADCAST)

//: sub_group_{NAME:shuffle,shuffle_xor,shuffle_up,shuffle_down,rotate}
#define SOURCE_shuffle operand
#define SOURCE_shuffle_xor __lane() ^ operand
#define SOURCE_shuffle_up __lane() - operand
#define SOURCE_shuffle_down __lane() + operand
#define SOURCE_rotate __lane() + operand
#define LANE_SHUFFLE(T, ...)                                                                       \
    BUILTIN T sub_group_$NAME(T x, uint operand) { return __from_lane(x, SOURCE_$NAME); }
LANE_TYPES(LANE_SHUFFLE)

//: sub_group_clustered_rotate
#define CLUSTERED_ROTATE(T, ...)                                                                   \
    BUILTIN T sub_group_clustered_rotate(T x, int delta, uint size) {                              \
        return __from_lane(x, (__lane() & -size) | ((__lane() + delta) & (size - 1)));             \
    }
LANE_TYPES(CLUSTERED_ROTATE)

//: __as_ballot
BUILTIN uint4 __as_ballot(ulong lanes) { return (uint4)((uint)lanes, (uint)(lanes >> 32), 0, 0); }

//: __ballot_lanes
// The bits of a ballot that stand for lanes.
BUILTIN ulong __ballot_lanes(uint4 ballot) {
    return ((ulong)ballot.y << 32 | ballot.x) & __first_lanes(__max_lanes());
}

//: sub_group_ballot
BUILTIN uint4 sub_group_ballot(int predicate) { return __as_ballot(__lanes_where(predicate)); }

//: sub_group_inverse_ballot
BUILTIN int sub_group_inverse_ballot(uint4 ballot) {
    return __ballot_lanes(ballot) >> __lane() & 1;
}

//: sub_group_ballot_bit_extract
BUILTIN int sub_group_ballot_bit_extract(uint4 ballot, uint lane) {
    return __ballot_lanes(ballot) >> lane & 1;
}

//: sub_group_ballot_{NAME:bit_count,inclusive_scan,exclusive_scan}
#define COUNTED_bit_count ~0UL
#define COUNTED_inclusive_scan __first_lanes(__lane() + 1)
#define COUNTED_exclusive_scan __lanes_before()
BUILTIN uint sub_group_ballot_$NAME(uint4 ballot) {
    return __builtin_popcountl(__ballot_lanes(ballot) & COUNTED_$NAME);
}

//: sub_group_ballot_find_lsb
BUILTIN uint sub_group_ballot_find_lsb(uint4 ballot) {
    return __lowest_lane(__ballot_lanes(ballot));
}

//: sub_group_ballot_find_msb
BUILTIN uint sub_group_ballot_find_msb(uint4 ballot) {
    return __highest_lane(__ballot_lanes(ballot));
}

//: get_sub_group_{NAME:eq,lt,le,gt,ge}_mask
#define LANES_eq (1UL << __lane())
#define LANES_lt __lanes_before()
#define LANES_le __first_lanes(__lane() + 1)
#define LANES_gt ~LANES_le
#define LANES_ge ~LANES_lt
BUILTIN uint4 get_sub_group_$NAME_mask(void) {
    return __as_ballot(LANES_$NAME & __first_lanes(__max_lanes()));
}
