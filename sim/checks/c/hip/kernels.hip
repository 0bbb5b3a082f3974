// Kernels in a macro, so that the same text can be their twin. TWIN names the macro to use.

// GLOBAL and BOUNDS are defined last, so that they reach the twin unexpanded.
#define KERNELS                                                                                    \
    extern "C" GLOBAL void BOUNDS(64) store(char scale, int *out, int value) {                     \
        out[1] = scale * value;                                                                    \
    }
#define MISMATCHED                                                                                 \
    extern "C" GLOBAL void store(char scale, int *out, long value) {}

#define QUOTED(...) #__VA_ARGS__
#define TEXT(...) QUOTED(__VA_ARGS__)

#ifdef TWIN
extern "C" __attribute__((device, used)) const char tgrt_sim_twin[] =
    "#define GLOBAL __global__\n#define BOUNDS __launch_bounds__\n" TEXT(TWIN);
#endif

#define GLOBAL __attribute__((global))
#define BOUNDS(threads) __attribute__((amdgpu_flat_work_group_size(1, threads)))
KERNELS
