// The helper's requests.

#ifndef JOBS_H
#define JOBS_H

#include "api.h"

// Reads the rest of a request to compile. The reply is the output of `describe_functions`, then the
// object. After a failure the object is absent, and standard error has the reason.
void compile(void);

// Adds the types and attributes of each exported function to the reply. signature.rs reads them.
void describe_functions(Ref module);

#endif
