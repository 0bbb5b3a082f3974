; The warp functions that `gpu::sub_groups` needs, in NVVM intrinsics.

declare i32 @llvm.nvvm.read.ptx.sreg.laneid()
declare i32 @llvm.nvvm.shfl.sync.idx.i32(i32, i32, i32, i32)
declare i32 @llvm.nvvm.vote.ballot.sync(i32, i1)
declare void @llvm.nvvm.bar.warp.sync(i32)

define internal i32 @warp.lane() alwaysinline {
  %register = call i32 @llvm.nvvm.read.ptx.sreg.laneid()
  ; The mask changes no value. It lets LLVM fold the arithmetic on segments.
  %lane = and i32 %register, 31
  ret i32 %lane
}

; LLVM has an intrinsic for this instruction only from version 19.
define internal i32 @warp.active() alwaysinline convergent {
  %lanes = call i32 asm sideeffect "activemask.b32 $0;", "=r"() convergent nomerge
  ret i32 %lanes
}

define internal i32 @warp.shuffle(i32 %members, i32 %value, i32 %lane) alwaysinline convergent {
  %result = call i32 @llvm.nvvm.shfl.sync.idx.i32(i32 %members, i32 %value, i32 %lane, i32 31) nomerge
  ret i32 %result
}

define internal i64 @warp.ballot(i32 %members, i1 %predicate) alwaysinline convergent {
  %lanes = call i32 @llvm.nvvm.vote.ballot.sync(i32 %members, i1 %predicate) nomerge
  %wide = zext i32 %lanes to i64
  ret i64 %wide
}

define internal void @warp.barrier(i32 %members) alwaysinline convergent {
  call void @llvm.nvvm.bar.warp.sync(i32 %members) nomerge
  ret void
}
