define void @count(ptr align 4 %launches) {
  %old = load i32, ptr %launches
  %new = add i32 %old, 1
  store i32 %new, ptr %launches
  ret void
}
