// The HIP stand-in cannot run AMD code. It checks a launch against the code object's metadata, and
// then runs the source in `tgrt_sim_twin` instead, which reports the arguments that it received.

kernel void report(global ulong *out, short small, local int *first, local int *second,
                   float4 wide) {
    first[get_local_id(0)] = second[small] = wide.x;
    barrier(CLK_LOCAL_MEM_FENCE);
    *out = first[1];
}

#define TEXT(...) #__VA_ARGS__
#define AXES(T, name) T name##0, T name##1, T name##2
#define EXPANDED(...) TEXT(__VA_ARGS__)

// libtgrt drops unused variables, and renames those that do not start with `_`. The stand-in also
// knows this name, which C++ gives to the array.
// clang-format off
__attribute__((used)) constant char _ZL13tgrt_sim_twin[] = EXPANDED(
    typedef unsigned long long W;
    typedef unsigned U;
    struct Wide { W low, high; };
    extern "C" __global__ void report(W *out, W small, W first, W second, Wide wide,
                                      AXES(U, start), AXES(U, groups), AXES(U, size),
                                      AXES(W, all), U rank, AXES(W, offset), W printed) {
        W words[] = {small & 0xffff, first, second, wide.high, start0, groups0, groups1, groups2,
                     size0, size1, all0, all1, rank, gridDim.x, blockDim.y, offset1, printed};
        for (int i = 0; i < 17; i++) out[i] = words[i];
    }
);
