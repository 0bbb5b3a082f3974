define void @saxpy(ptr %y, ptr readonly %x, float %a, i32 %n) {
entry:
  br label %test
test:
  %i = phi i32 [0, %entry], [%next, %body]
  %more = icmp slt i32 %i, %n
  br i1 %more, label %body, label %done
body:
  %from = getelementptr inbounds float, ptr %x, i32 %i
  %to = getelementptr inbounds float, ptr %y, i32 %i
  %value = load float, ptr %from
  %old = load float, ptr %to
  %scaled = fmul float %a, %value
  %sum = fadd float %old, %scaled
  store float %sum, ptr %to
  %next = add nsw i32 %i, 1
  br label %test
done:
  ret void
}
