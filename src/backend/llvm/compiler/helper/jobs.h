// What the helper does for the library.

#ifndef JOBS_H
#define JOBS_H

#include "api.h"

// Reads the rest of a request to compile. The reply is what `describe_functions` puts and then the
// object. After a failure, which standard error explains, that is absent.
void compile(void);

// Puts the types and attributes of each function that `module` exports, for signature.rs to judge.
void describe_functions(Ref module);

#endif
