// Compiles text IR to an object: parses, verifies, optimises and emits.

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "jobs.h"
#include "protocol.h"

struct job {
    char *backend, *triple, *processor, *features, *source;
    size_t source_size;
    uint32_t level, tune_for_host;
    // The module belongs to the context.
    Ref machine, context, module;
    bool diagnosed_error;
};

// Prints LLVM's `message` if the step `failed`, and frees it. Returns whether the step succeeded.
static bool succeeded(int failed, const char *prefix, char *message) {
    if (failed) {
        fprintf(stderr, "%s%s\n", prefix, message ? message : "no reason is given");
    }
    llvm.DisposeMessage(message);
    return !failed;
}

// Without a handler LLVM exits on an error; with one, it goes on and reports success.
static void diagnose(Ref diagnostic, void *user) {
    const int severity = llvm.GetDiagInfoSeverity(diagnostic);
    if (severity == LLVM_SEVERITY_ERROR || severity == LLVM_SEVERITY_WARNING) {
        char *text = llvm.GetDiagInfoDescription(diagnostic);
        fprintf(stderr, "%s: %s\n", severity == LLVM_SEVERITY_ERROR ? "error" : "warning", text);
        llvm.DisposeMessage(text);
        ((struct job *)user)->diagnosed_error |= severity == LLVM_SEVERITY_ERROR;
    }
}

static bool create_machine(struct job *job) {
    enable_backend(job->backend);
    Ref target;
    char *message = NULL;
    const int failed = llvm.GetTargetFromTriple(job->triple, &target, &message);
    if (!succeeded(failed, "error: ", message)) {
        return false;
    }
    job->machine =
        llvm.CreateTargetMachine(target, job->triple, job->processor, job->features,
                                 (int)job->level, LLVM_RELOC_PIC, LLVM_CODE_MODEL_DEFAULT);
    return job->machine != NULL;
}

static bool parse(struct job *job) {
    // Makes LLVM 15 read `float*` as `ptr`, as later versions do, so that the two can be mixed.
    if (llvm.ContextSetOpaquePointers) {
        llvm.ContextSetOpaquePointers(job->context, true);
    }
    Ref text = llvm.CreateMemoryBufferWithMemoryRange(job->source, job->source_size, "<source>", 1);
    char *message = NULL;
    const int failed = llvm.ParseIRInContext(job->context, text, &job->module, &message);
    return succeeded(failed, "", message);
}

static bool verify(struct job *job) {
    char *message = NULL;
    const int failed = llvm.VerifyModule(job->module, LLVM_RETURN_STATUS_ACTION, &message);
    if (succeeded(failed, "error: ", message)) {
        return true;
    }
    // The verifier quotes instructions but does not name their function. Name it in the same form
    // as the code generator's errors do.
    for (Ref at = llvm.GetFirstFunction(job->module); at; at = llvm.GetNextFunction(at)) {
        if (!llvm.IsDeclaration(at) && llvm.VerifyFunction(at, LLVM_RETURN_STATUS_ACTION)) {
            size_t size;
            const char *name = llvm.GetValueName2(at, &size);
            fprintf(stderr, "In function: %.*s\n", (int)size, name);
            break;
        }
    }
    return false;
}

// A function's own processor and features would override the target's, and then the binary's
// record of what it needs would be wrong.
static void retarget(struct job *job) {
    static const char *const overrides[] = {"target-cpu", "target-features", "tune-cpu"};
    const unsigned whole = (unsigned)LLVM_ATTRIBUTE_FUNCTION_INDEX;
    Ref layout = llvm.CreateTargetDataLayout(job->machine);
    llvm.SetTarget(job->module, job->triple);
    llvm.SetModuleDataLayout(job->module, layout);
    llvm.DisposeTargetData(layout);
    char *host = job->tune_for_host ? llvm.GetHostCPUName() : NULL;
    for (Ref at = llvm.GetFirstFunction(job->module); at; at = llvm.GetNextFunction(at)) {
        for (size_t i = 0; i < sizeof overrides / sizeof *overrides; i++) {
            llvm.RemoveStringAttributeAtIndex(at, whole, overrides[i], strlen(overrides[i]));
        }
        if (host && !llvm.IsDeclaration(at)) {
            Ref tune = llvm.CreateStringAttribute(job->context, "tune-cpu", strlen("tune-cpu"),
                                                  host, strlen(host));
            llvm.AddAttributeAtIndex(at, whole, tune);
        }
    }
    llvm.DisposeMessage(host);
}

static bool optimise(struct job *job) {
    char passes[32];
    snprintf(passes, sizeof passes, "default<O%u>", (unsigned)job->level);
    Ref options = llvm.CreatePassBuilderOptions();
    llvm.PassBuilderOptionsSetLoopVectorization(options, true);
    llvm.PassBuilderOptionsSetSLPVectorization(options, true);
    Ref error = llvm.RunPasses(job->module, passes, job->machine, options);
    llvm.DisposePassBuilderOptions(options);
    if (error) {
        char *message = llvm.GetErrorMessage(error);
        fprintf(stderr, "error: %s\n", message);
        llvm.DisposeErrorMessage(message);
    }
    return !error;
}

static void emit(struct job *job) {
    Ref object;
    char *message = NULL;
    const int failed = llvm.TargetMachineEmitToMemoryBuffer(job->machine, job->module,
                                                            LLVM_OBJECT_FILE, &message, &object);
    if (succeeded(failed, "error: ", message)) {
        if (!job->diagnosed_error) {
            put_bytes(llvm.GetBufferStart(object), llvm.GetBufferSize(object));
        }
        llvm.DisposeMemoryBuffer(object);
    }
}

void compile(void) {
    struct job job = {0};
    char **const words[] = {&job.backend, &job.triple, &job.processor, &job.features};
    for (size_t i = 0; i < sizeof words / sizeof *words; i++) {
        *words[i] = get_string(NULL);
    }
    job.tune_for_host = get_u32();
    job.level = get_u32();
    job.source = get_string(&job.source_size);

    job.context = llvm.ContextCreate();
    llvm.ContextSetDiagnosticHandler(job.context, diagnose, &job);
    if (create_machine(&job) && parse(&job) && verify(&job)) {
        // Before optimising, so that a signature does not depend on the level.
        describe_functions(job.module);
        retarget(&job);
        if (optimise(&job)) {
            emit(&job);
        }
    }
    llvm.ContextDispose(job.context);
    llvm.DisposeTargetMachine(job.machine);
    free(job.source);
    for (size_t i = 0; i < sizeof words / sizeof *words; i++) {
        free(*words[i]);
    }
}
