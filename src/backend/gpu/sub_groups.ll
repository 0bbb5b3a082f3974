; The sub-group placeholders, for a sub-group that is an aligned segment of a warp.

define internal i64 @tgrt.sub_group_local_id(i32 %size) alwaysinline {
  %lane = call i32 @warp.lane()
  %last = sub i32 %size, 1
  %id = and i32 %lane, %last
  %wide = zext i32 %id to i64
  ret i64 %wide
}

; The lane of the warp at which the caller's sub-group starts.
define internal i32 @tgrt.segment(i32 %size) alwaysinline {
  %lane = call i32 @warp.lane()
  %high_bits = sub i32 0, %size
  %first = and i32 %lane, %high_bits
  ret i32 %first
}

define internal i32 @tgrt.sub_group_shuffle(i32 %size, i32 %members, i32 %value, i32 %id) alwaysinline convergent {
  %first = call i32 @tgrt.segment(i32 %size)
  %last = sub i32 %size, 1
  %within = and i32 %id, %last
  %lane = or i32 %first, %within
  %result = call i32 @warp.shuffle(i32 %members, i32 %value, i32 %lane)
  ret i32 %result
}

define internal i64 @tgrt.sub_group_ballot(i32 %size, i32 %members, i32 %predicate) alwaysinline convergent {
  %is_set = icmp ne i32 %predicate, 0
  %all = call i64 @warp.ballot(i32 %members, i1 %is_set)
  %first = call i32 @tgrt.segment(i32 %size)
  %wide_first = zext i32 %first to i64
  %shifted = lshr i64 %all, %wide_first
  %wide_size = zext i32 %size to i64
  %unused = sub i64 64, %wide_size
  %lanes = lshr i64 -1, %unused
  %result = and i64 %shifted, %lanes
  ret i64 %result
}

define internal void @tgrt.sub_group_barrier(i32 %size, i32 %members) alwaysinline convergent {
  call void @warp.barrier(i32 %members)
  ret void
}
