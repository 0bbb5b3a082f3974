// The helper's requests. NVRTC and hiprtc have the same interface, with different prefixes.

#ifndef RTC_H
#define RTC_H

// Loads `library`, whose functions start with `prefix`, or prints the reason and exits.
void load_compiler(const char *prefix, const char *library);

// Replies with the library's real path, major version (0 for hiprtc) and supported architectures.
void describe(void);

// Reads the source and three lists: headers to treat as empty, options, and the outputs to get.
// Replies with the error's name or "", the log, and on success each output.
void compile(void);

// Reads nvcc's input and command line, and runs it. Replies with its wait status and its output.
// Nothing is freed, since the host then ends the helper. Only Linux has it.
void run_nvcc(void);

#endif
