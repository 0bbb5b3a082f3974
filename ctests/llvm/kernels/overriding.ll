; The attributes are those that `clang -march=haswell` writes.
target triple = "x86_64-pc-linux-gnu"

define void @add(ptr %x) #0 {
  %value = load <8 x float>, ptr %x
  %sum = fadd <8 x float> %value, %value
  store <8 x float> %sum, ptr %x
  ret void
}

attributes #0 = { "target-cpu"="haswell" "target-features"="+avx,+avx2" }
