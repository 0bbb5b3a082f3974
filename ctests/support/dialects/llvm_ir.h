#ifndef LLVM_IR_H
#define LLVM_IR_H

// The IR of C source. It lasts as long as the process.
const char *to_llvm_ir(const char *source);

#endif
