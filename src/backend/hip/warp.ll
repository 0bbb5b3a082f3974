; The warp functions that `gpu::sub_groups` needs, in AMDGPU intrinsics. `$SIZE` stands for the
; wavefront's size. The hardware tracks the active lanes, so `%members` is not used.

declare i32 @llvm.amdgcn.mbcnt.lo(i32, i32)
declare i32 @llvm.amdgcn.mbcnt.hi(i32, i32)
declare i32 @llvm.amdgcn.ds.bpermute(i32, i32)
declare i$SIZE @llvm.amdgcn.ballot.i$SIZE(i1)
declare void @llvm.amdgcn.wave.barrier()

define internal i32 @warp.lane() alwaysinline {
  %low = call i32 @llvm.amdgcn.mbcnt.lo(i32 -1, i32 0)
  %both = call i32 @llvm.amdgcn.mbcnt.hi(i32 -1, i32 %low)
  %is_wide = icmp eq i32 $SIZE, 64
  %count = select i1 %is_wide, i32 %both, i32 %low
  ; The mask changes no value. It lets LLVM fold the arithmetic on segments.
  %last = sub i32 $SIZE, 1
  %lane = and i32 %count, %last
  ret i32 %lane
}

define internal i32 @warp.active() alwaysinline {
  ret i32 -1
}

define internal i32 @warp.shuffle(i32 %members, i32 %value, i32 %lane) alwaysinline convergent {
  %address = shl i32 %lane, 2
  %result = call i32 @llvm.amdgcn.ds.bpermute(i32 %address, i32 %value) nomerge
  ret i32 %result
}

define internal i64 @warp.ballot(i32 %members, i1 %predicate) alwaysinline convergent {
  %lanes = call i$SIZE @llvm.amdgcn.ballot.i$SIZE(i1 %predicate) nomerge
  ; There is no `zext` from i64 to itself.
  %wider = zext i$SIZE %lanes to i128
  %wide = trunc i128 %wider to i64
  ret i64 %wide
}

define internal void @warp.barrier(i32 %members) alwaysinline convergent {
  fence syncscope("wavefront") release
  call void @llvm.amdgcn.wave.barrier() nomerge
  fence syncscope("wavefront") acquire
  ret void
}
