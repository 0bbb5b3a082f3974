define void @store(ptr %out, i32 %value) {
  store i32 %value, ptr %out
  ret void
}
