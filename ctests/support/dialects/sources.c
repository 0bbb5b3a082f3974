#include "sources.h"

#include "cases.h"
#include "check.h"
#include "embed.h"
#include "llvm_ir.h"

EMBED_TEXT(arithmetic_kernels, "kernels/arithmetic.c");
EMBED_TEXT(grid_kernels, "kernels/grids.c");
EMBED_TEXT(work_item_kernels, "kernels/work_items.c");
EMBED_TEXT(opencl_kernels, "kernels/opencl.cl");
EMBED_TEXT(host_kernels, "kernels/host.c");
EMBED_TEXT(calling_kernels, "kernels/calls.c");
EMBED_TEXT(configured_kernel, "kernels/configured.c");
EMBED_TEXT(assembly_kernel, "kernels/assembly.c");
EMBED_TEXT(broken_kernel, "kernels/broken.c");

EMBED_TEXT(c_prelude, "kernels/prelude_c.h");
EMBED_TEXT(cuda_prelude, "kernels/prelude_cuda.h");
EMBED_TEXT(opencl_prelude, "kernels/prelude_opencl.h");

// The HIP stand-in cannot run AMD machine code, so it runs this embedded copy of the source
// instead. Real drivers ignore the copy.
static const char *with_source_for_stand_in(const char *source) {
    return formatted(
        "%s\nextern \"C\" __device__ __attribute__((used)) const char tgrt_sim_twin[] = "
        "R\"twin(%s)twin\";",
        source, source);
}

static const struct dialect dialects[] = {
    {.language = TG_LANG_C, .prelude = c_prelude, .plain_functions = true},
    {.language = TG_LANG_LLVM_IR,
     .prelude = c_prelude,
     .translate = to_llvm_ir,
     .plain_functions = true},
    {.language = TG_LANG_CUDA, .prelude = cuda_prelude},
    {.language = TG_LANG_HIP, .prelude = cuda_prelude, .translate = with_source_for_stand_in},
    {.language = TG_LANG_OPENCL, .prelude = opencl_prelude},
};

const struct dialect *find_dialect(uint32_t language) {
    for (size_t i = 0; i < COUNT(dialects); i++) {
        if (dialects[i].language == language) {
            return &dialects[i];
        }
    }
    return NULL;
}

const char *source_in(const struct dialect *dialect, const char *kernels) {
    const char *source = formatted("%s\n#line 1\n%s", dialect->prelude, kernels);
    return dialect->translate ? dialect->translate(source) : source;
}
