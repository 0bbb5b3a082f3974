/* Reductions over a group. Every work-item must call them, and each receives the result. They use
   sub-groups where the compiler has them, and two rounds through local memory otherwise. Each is
   also a barrier. */
#include "task.h"

typedef struct {
    int items[GROUP], lines[LINE];
} Reduction;

INLINE float add(float a, float b) { return a + b; }

#ifdef cl_khr_subgroups
#pragma OPENCL EXTENSION cl_khr_subgroups : enable

#define DEFINE_REDUCTION(name, Type, combine, over_sub_group)                                      \
    INLINE Type name(local Reduction *shared, Type x) {                                            \
        x = over_sub_group(x);                                                                     \
        barrier(CLK_LOCAL_MEM_FENCE);                                                              \
        if (get_sub_group_local_id() == 0)                                                         \
            shared->items[get_sub_group_id()] = as_int(x);                                         \
        barrier(CLK_LOCAL_MEM_FENCE);                                                              \
        x = as_##Type(shared->items[0]);                                                           \
        for (uint i = 1; i < get_num_sub_groups(); i++)                                            \
            x = combine(x, as_##Type(shared->items[i]));                                           \
        return x;                                                                                  \
    }
#else
#define DEFINE_REDUCTION(name, Type, combine, over_sub_group)                                      \
    INLINE Type name(local Reduction *shared, Type x) {                                            \
        shared->items[item()] = as_int(x);                                                         \
        barrier(CLK_LOCAL_MEM_FENCE);                                                              \
        if (item() < LINE) {                                                                       \
            for (int i = LINE; i < GROUP; i += LINE)                                               \
                x = combine(x, as_##Type(shared->items[item() + i]));                              \
            shared->lines[item()] = as_int(x);                                                     \
        }                                                                                          \
        barrier(CLK_LOCAL_MEM_FENCE);                                                              \
        x = as_##Type(shared->lines[0]);                                                           \
        for (int i = 1; i < LINE; i++)                                                             \
            x = combine(x, as_##Type(shared->lines[i]));                                           \
        return x;                                                                                  \
    }
#endif

DEFINE_REDUCTION(group_sum, float, add, sub_group_reduce_add)
DEFINE_REDUCTION(group_max, float, fmax, sub_group_reduce_max)
DEFINE_REDUCTION(group_min, int, min, sub_group_reduce_min)
