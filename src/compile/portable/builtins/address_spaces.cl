// The functions that ask where a generic pointer points. address_spaces.rs replaces the
// placeholder.

//: __space_of
#ifdef __opencl_c_generic_address_space
uint __tgrt_address_space(const void *p) __attribute__((const));
#define __space_of __tgrt_address_space
#define SPACE_private 0
#define SPACE_global 1
#define SPACE_local 3
#endif

//: to_{SPACE:global,local,private} __to_{SPACE:global,local,private}
// clang checks the types of `to_$SPACE` itself, and then calls this function.
#ifdef __opencl_c_generic_address_space
__$SPACE void *__to_$SPACE(void *p) {
    return __space_of(p) == SPACE_$SPACE ? (__$SPACE void *)p : 0;
}
#endif

//: get_fence
#ifdef __opencl_c_generic_address_space
BUILTIN cl_mem_fence_flags get_fence(const void *p) {
    return __space_of(p) == SPACE_local ? CLK_LOCAL_MEM_FENCE : CLK_GLOBAL_MEM_FENCE;
}
#endif
