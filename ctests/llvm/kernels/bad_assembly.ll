; No processor has the instruction on line 4.
define void @broken() {
  call void asm sideeffect "nop", ""()
  call void asm sideeffect "frobnicate", ""()
  ret void
}
