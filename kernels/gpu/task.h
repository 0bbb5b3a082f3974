/* What every kernel starts from: its tensors, and which part of the work is its own.

   The work is a numbered list of tasks, one for each group or for each work-item. The grid may have
   a second axis, and more places than tasks, so each kernel is told the number of tasks. */
#include "../arguments.h"
#include "tiling.h"

/* Types are passed to functions as constants, which remove branches only after inlining. */
#define INLINE static inline __attribute__((always_inline))
#define KERNEL kernel __attribute__((reqd_work_group_size(GROUP, 1, 1)))

/* The two parameters of a tensor. `name##_data` is null if the tensor is absent. */
#define INPUT(name) global const uchar *name##_data, Layout name
#define OUTPUT(name) global uchar *name##_data, Layout name
#define PASS(name) name##_data, name

#define ROW(name, i1, i2, i3) (name##_data + ROW_OFFSET(name, i1, i2, i3))

INLINE int item(void) { return (int)get_local_id(0); }
INLINE Index group_task(void) {
    return (Index)get_group_id(1) * (Index)get_num_groups(0) + (Index)get_group_id(0);
}
INLINE Index item_task(void) { return group_task() * GROUP + item(); }

/* Ends every kernel that has a barrier. After a barrier that a group may skip, PoCL 3 and 7 send
   all work-items the way of the first, unless their paths meet again at another barrier. */
INLINE void end_group(void) { barrier(CLK_LOCAL_MEM_FENCE); }

INLINE Index divide_up(Index a, Index b) { return (a + b - 1) / b; }

/* Removes the fastest coordinate from `task`, and returns it. A GPU divides slowly. */
INLINE Index take(Index *task, Index length) {
    Index whole = *task, rest = whole < length ? 0 : whole / length;
    *task = rest;
    return whole - rest * length;
}

/* The index into an axis that repeats. */
INLINE Index wrap(Index i, Index length) { return take(&i, length); }

/* A row's coordinates on axes 1 to 3. */
typedef struct {
    Index i1, i2, i3;
} Place;

#define ROW_AT(name, place) ROW(name, (place).i1, (place).i2, (place).i3)

INLINE Place place_of(Index row, Layout tensor) {
    Place place;
    place.i1 = take(&row, tensor.shape[1]);
    place.i2 = take(&row, tensor.shape[2]);
    place.i3 = row;
    return place;
}
