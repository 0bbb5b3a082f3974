extern "C" __global__ void count(unsigned *launches) { ++*launches; }

// The stand-in driver of the tests runs this copy in its place. Real drivers ignore it.
extern "C" __device__ __attribute__((used)) const char tgrt_sim_twin[] =
    R"(extern "C" __global__ void count(unsigned *launches) { ++*launches; })";
