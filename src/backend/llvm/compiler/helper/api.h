// The part of LLVM's C API that the helper uses, declared here so that building needs no LLVM.

#ifndef API_H
#define API_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Any of LLVM's opaque objects.
typedef void *Ref;

// The values of LLVM's enumerations, which its C API keeps stable.
enum {
    LLVM_RETURN_STATUS_ACTION = 2,
    LLVM_RELOC_PIC = 2,
    LLVM_CODE_MODEL_DEFAULT = 0,
    LLVM_OBJECT_FILE = 1,
    LLVM_SEVERITY_ERROR = 0,
    LLVM_SEVERITY_WARNING = 1,
    LLVM_ATTRIBUTE_FUNCTION_INDEX = -1,
    LLVM_INTERNAL_LINKAGE = 8,
    LLVM_PRIVATE_LINKAGE = 9,
};

// Result, name without its `LLVM`, parameters. All are in LLVM 15.
#define REQUIRED_FUNCTIONS(F)                                                                      \
    F(void, AddAttributeAtIndex, (Ref, unsigned, Ref))                                             \
    F(Ref, ContextCreate, (void))                                                                  \
    F(void, ContextDispose, (Ref))                                                                 \
    F(void, ContextSetDiagnosticHandler, (Ref, void (*)(Ref, void *), void *))                     \
    F(unsigned, CountParams, (Ref))                                                                \
    F(Ref, CreateMemoryBufferWithMemoryRange, (const char *, size_t, const char *, int))           \
    F(Ref, CreatePassBuilderOptions, (void))                                                       \
    F(Ref, CreateStringAttribute, (Ref, const char *, unsigned, const char *, unsigned))           \
    F(Ref, CreateTargetDataLayout, (Ref))                                                          \
    F(Ref, CreateTargetMachine, (Ref, const char *, const char *, const char *, int, int, int))    \
    F(void, DisposeErrorMessage, (char *))                                                         \
    F(void, DisposeMemoryBuffer, (Ref))                                                            \
    F(void, DisposeMessage, (char *))                                                              \
    F(void, DisposePassBuilderOptions, (Ref))                                                      \
    F(void, DisposeTargetData, (Ref))                                                              \
    F(void, DisposeTargetMachine, (Ref))                                                           \
    F(size_t, GetBufferSize, (Ref))                                                                \
    F(const char *, GetBufferStart, (Ref))                                                         \
    F(char *, GetDiagInfoDescription, (Ref))                                                       \
    F(int, GetDiagInfoSeverity, (Ref))                                                             \
    F(Ref, GetEnumAttributeAtIndex, (Ref, unsigned, unsigned))                                     \
    F(unsigned, GetEnumAttributeKindForName, (const char *, size_t))                               \
    F(uint64_t, GetEnumAttributeValue, (Ref))                                                      \
    F(char *, GetErrorMessage, (Ref))                                                              \
    F(Ref, GetFirstFunction, (Ref))                                                                \
    F(unsigned, GetFunctionCallConv, (Ref))                                                        \
    F(char *, GetHostCPUName, (void))                                                              \
    F(int, GetLinkage, (Ref))                                                                      \
    F(Ref, GetNextFunction, (Ref))                                                                 \
    F(Ref, GetParam, (Ref, unsigned))                                                              \
    F(Ref, GetReturnType, (Ref))                                                                   \
    F(int, GetTargetFromTriple, (const char *, Ref *, char **))                                    \
    F(const char *, GetValueName2, (Ref, size_t *))                                                \
    F(Ref, GlobalGetValueType, (Ref))                                                              \
    F(int, IsDeclaration, (Ref))                                                                   \
    F(int, IsFunctionVarArg, (Ref))                                                                \
    F(int, ParseIRInContext, (Ref, Ref, Ref *, char **))                                           \
    F(void, PassBuilderOptionsSetLoopVectorization, (Ref, int))                                    \
    F(void, PassBuilderOptionsSetSLPVectorization, (Ref, int))                                     \
    F(char *, PrintTypeToString, (Ref))                                                            \
    F(void, RemoveStringAttributeAtIndex, (Ref, unsigned, const char *, unsigned))                 \
    F(Ref, RunPasses, (Ref, const char *, Ref, Ref))                                               \
    F(void, SetModuleDataLayout, (Ref, Ref))                                                       \
    F(void, SetTarget, (Ref, const char *))                                                        \
    F(int, TargetMachineEmitToMemoryBuffer, (Ref, Ref, int, char **, Ref *))                       \
    F(Ref, TypeOf, (Ref))                                                                          \
    F(int, VerifyFunction, (Ref, int))                                                             \
    F(int, VerifyModule, (Ref, int, char **))

// NULL where the version lacks them: the first ends with LLVM 16, and the second begins there.
#define OPTIONAL_FUNCTIONS(F)                                                                      \
    F(void, ContextSetOpaquePointers, (Ref, int))                                                  \
    F(void, GetVersion, (unsigned *, unsigned *, unsigned *))

#define DECLARE_FUNCTION(result, name, parameters) result(*name) parameters;

extern struct llvm {
    REQUIRED_FUNCTIONS(DECLARE_FUNCTION)
    OPTIONAL_FUNCTIONS(DECLARE_FUNCTION)
    void *library;
    const char *path;
    unsigned major;
} llvm;

// Fills in `llvm` from the first usable library of `names`. Standard error says why others were
// passed over.
bool load_llvm(char **names, int count);

// Registers a code generator, such as "X86", if the library was built with it.
void enable_backend(const char *backend);

#endif
