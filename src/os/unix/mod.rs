//! What the Linux and macOS ports share. Nothing here imports either of them.
