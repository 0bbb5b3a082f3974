// Work-item functions and barriers. They call placeholders: `__tgrt_` functions that are never
// defined, and whose calls each target's lowering replaces.

//: get_{NAME:global_id,global_offset,local_id,group_id}
ulong __tgrt_$NAME_0(void) __attribute__((const));
ulong __tgrt_$NAME_1(void) __attribute__((const));
ulong __tgrt_$NAME_2(void) __attribute__((const));
BUILTIN size_t get_$NAME(uint axis) {
    return axis == 0   ? __tgrt_$NAME_0()
           : axis == 1 ? __tgrt_$NAME_1()
           : axis == 2 ? __tgrt_$NAME_2()
                       : 0;
}

//: get_{NAME:global_size,local_size,num_groups}
ulong __tgrt_$NAME_0(void) __attribute__((const));
ulong __tgrt_$NAME_1(void) __attribute__((const));
ulong __tgrt_$NAME_2(void) __attribute__((const));
BUILTIN size_t get_$NAME(uint axis) {
    return axis == 0   ? __tgrt_$NAME_0()
           : axis == 1 ? __tgrt_$NAME_1()
           : axis == 2 ? __tgrt_$NAME_2()
                       : 1;
}

//: get_work_dim
ulong __tgrt_work_dim(void) __attribute__((const));
BUILTIN uint get_work_dim(void) { return __tgrt_work_dim(); }

//: get_enqueued_local_size
ulong __tgrt_local_size_enqueued_0(void) __attribute__((const));
ulong __tgrt_local_size_enqueued_1(void) __attribute__((const));
ulong __tgrt_local_size_enqueued_2(void) __attribute__((const));
BUILTIN size_t get_enqueued_local_size(uint axis) {
    return axis == 0   ? __tgrt_local_size_enqueued_0()
           : axis == 1 ? __tgrt_local_size_enqueued_1()
           : axis == 2 ? __tgrt_local_size_enqueued_2()
                       : 1;
}

//: get_global_linear_id
BUILTIN size_t get_global_linear_id(void) {
    size_t id = 0;
    for (int axis = 2; axis >= 0; axis--)
        id = id * get_global_size(axis) + (get_global_id(axis) - get_global_offset(axis));
    return id;
}

//: get_local_linear_id
BUILTIN size_t get_local_linear_id(void) {
    size_t row = get_local_id(2) * get_local_size(1) + get_local_id(1);
    return row * get_local_size(0) + get_local_id(0);
}

//: barrier
void __tgrt_barrier(void) __attribute__((convergent));
BUILTIN void barrier(cl_mem_fence_flags flags) { __tgrt_barrier(); }

//: {NAME:mem_fence,read_mem_fence,write_mem_fence}
void __tgrt_fence(void);
BUILTIN void $NAME(cl_mem_fence_flags flags) { __tgrt_fence(); }

//: work_group_barrier
#if __OPENCL_C_VERSION__ >= 200
BUILTIN void work_group_barrier(cl_mem_fence_flags flags) { barrier(flags); }
BUILTIN void work_group_barrier(cl_mem_fence_flags flags, memory_scope scope) {
    if (scope == memory_scope_device || scope == memory_scope_all_devices)
        mem_fence(flags);
    barrier(flags);
}
#endif
