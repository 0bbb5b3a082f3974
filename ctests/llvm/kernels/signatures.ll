define void @widen(ptr %out, i32 %plain, i8 signext %signed, i16 zeroext %unsigned, i1 %flag) {
  %a = sext i32 %plain to i64
  %b = sext i8 %signed to i64
  %c = zext i16 %unsigned to i64
  %d = zext i1 %flag to i64
  %at1 = getelementptr i64, ptr %out, i64 1
  %at2 = getelementptr i64, ptr %out, i64 2
  %at3 = getelementptr i64, ptr %out, i64 3
  store i64 %a, ptr %out
  store i64 %b, ptr %at1
  store i64 %c, ptr %at2
  store i64 %d, ptr %at3
  ret void
}

define void @number(ptr %cells, i8 %group) {
  %index = zext i8 %group to i32
  %cell = getelementptr i32, ptr %cells, i32 %index
  store i32 %index, ptr %cell
  ret void
}

define void @store(ptr %out, i32 %value) {
  store i32 %value, ptr %out
  ret void
}

define void @double_half(ptr %out, half %value) {
  %sum = fadd half %value, %value
  store half %sum, ptr %out
  ret void
}

define void @to_bfloat(ptr %out, float %value) {
  %narrow = fptrunc float %value to bfloat
  store bfloat %narrow, ptr %out
  ret void
}

define void @store_bfloat(ptr %out, bfloat %value) {
  store bfloat %value, ptr %out
  ret void
}

define void @by_value(ptr byval({ i64, i64, i64 }) %s) { ret void }
define void @vector(i32 %n, <4 x float> %v) { ret void }
define void @aggregate({ i32, float } %s) { ret void }
define void @wide(i128 %n) { ret void }
define void @variadic(i32 %n, ...) { ret void }
define fastcc void @fast(i32 %n) { ret void }
define [8 x i64] @large_result(i32 %n) { ret [8 x i64] zeroinitializer }
define internal void @hidden() { ret void }
