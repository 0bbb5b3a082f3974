// The result depends on the macro ANSWER, which the case defines.

KERNEL answer(GLOBAL i32 *out) { *out = ANSWER; }
