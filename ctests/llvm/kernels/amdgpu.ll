declare i32 @llvm.amdgcn.workitem.id.x()

define float @twice(float %value) {
  %sum = fadd float %value, %value
  ret float %sum
}

define amdgpu_kernel void @fill(ptr addrspace(1) %out, float %value) {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %cell = getelementptr float, ptr addrspace(1) %out, i32 %id
  %doubled = call float @twice(float %value)
  store float %doubled, ptr addrspace(1) %cell
  ret void
}
