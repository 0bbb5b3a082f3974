; The mistake is on line 3.
define void @broken(ptr %out) {
  store i32 %never_declared, ptr %out
  ret void
}
