; Line 9 uses a value before line 10 defines it. The first function has the same names.
define i32 @fine(i32 %n) {
  %late = add i32 %n, 1
  %early = add i32 %late, 1
  ret i32 %early
}

define i32 @broken(i32 %n) {
  %early = add i32 %late, 1
  %late = add i32 %n, 1
  ret i32 %early
}
