; This IR is valid, but line 5 is a GPU intrinsic, which makes a CPU code generator abort.
declare i32 @llvm.amdgcn.workitem.id.x()

define void @broken(ptr %out) {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  store i32 %id, ptr %out
  ret void
}
