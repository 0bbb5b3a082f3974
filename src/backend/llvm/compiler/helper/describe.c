#include <string.h>

#include "jobs.h"
#include "protocol.h"

// The attributes that say how a parameter is passed or what it may point to.
static const char *const attributes[] = {
    "signext", "zeroext", "readonly", "readnone",     "byval",     "byref",      "sret",
    "inreg",   "nest",    "inalloca", "preallocated", "swiftself", "swiftasync", "swifterror",
};

static Ref find_attribute(Ref function, unsigned parameter, const char *name) {
    const unsigned kind = llvm.GetEnumAttributeKindForName(name, strlen(name));
    return kind ? llvm.GetEnumAttributeAtIndex(function, parameter + 1, kind) : NULL;
}

static void put_name(Ref value) {
    size_t size;
    const char *name = llvm.GetValueName2(value, &size);
    put_bytes(name, size);
}

static void put_type(Ref type) {
    char *text = llvm.PrintTypeToString(type);
    put_string(text);
    llvm.DisposeMessage(text);
}

static void describe_parameter(Ref function, unsigned index) {
    Ref parameter = llvm.GetParam(function, index);
    put_name(parameter);
    put_type(llvm.TypeOf(parameter));
    Ref alignment = find_attribute(function, index, "align");
    put_u64(alignment ? llvm.GetEnumAttributeValue(alignment) : 1);
    const char *present[sizeof attributes / sizeof *attributes];
    size_t count = 0;
    for (size_t i = 0; i < sizeof attributes / sizeof *attributes; i++) {
        if (find_attribute(function, index, attributes[i])) {
            present[count++] = attributes[i];
        }
    }
    put_u64(count);
    for (size_t i = 0; i < count; i++) {
        put_string(present[i]);
    }
}

static void describe_function(Ref function) {
    Ref type = llvm.GlobalGetValueType(function);
    put_name(function);
    put_u32(llvm.GetFunctionCallConv(function));
    put_u32(llvm.IsFunctionVarArg(type) != 0);
    put_type(llvm.GetReturnType(type));
    const unsigned count = llvm.CountParams(function);
    put_u64(count);
    for (unsigned i = 0; i < count; i++) {
        describe_parameter(function, i);
    }
}

static bool is_exported(Ref function) {
    const int linkage = llvm.GetLinkage(function);
    return !llvm.IsDeclaration(function) && linkage != LLVM_INTERNAL_LINKAGE &&
           linkage != LLVM_PRIVATE_LINKAGE;
}

void describe_functions(Ref module) {
    uint64_t count = 0;
    for (Ref at = llvm.GetFirstFunction(module); at; at = llvm.GetNextFunction(at)) {
        count += is_exported(at);
    }
    put_u64(count);
    for (Ref at = llvm.GetFirstFunction(module); at; at = llvm.GetNextFunction(at)) {
        if (is_exported(at)) {
            describe_function(at);
        }
    }
}
