// What the helper does for the library. NVRTC and hiprtc have one interface under two prefixes.

#ifndef RTC_H
#define RTC_H

// Loads `library`, whose functions start with `prefix`, or says why not and exits.
void load_compiler(const char *prefix, const char *library);

// Puts the library's real path, its major version (0 for hiprtc) and the architectures it knows.
void describe(void);

// Reads the source and three lists: headers to treat as empty, options, and the outputs to get.
// Puts the name of the failure or "", the log, and after a success each output.
void compile(void);

// Reads a program's input and its command line, and runs it. Puts the signal that killed it or 0,
// its exit status and its output. It frees nothing, as the host then ends the helper.
void run_program(void);

#endif
