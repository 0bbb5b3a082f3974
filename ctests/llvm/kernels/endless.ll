; The assembler takes minutes over this, in little memory.
module asm ".rept 100000"
module asm ".rept 100000"
module asm ".text"
module asm ".endr"
module asm ".endr"

define void @broken() { ret void }
