/* tgk_map. A work-item computes one element. The types are arguments, so one compile serves all. */
#include "floats.h"
#include "functions.h"

INLINE float load_repeated(INPUT(in), int type, Index i0, Place place) {
    global const uchar *row = ROW(in, wrap(place.i1, in.shape[1]), wrap(place.i2, in.shape[2]),
                                  wrap(place.i3, in.shape[3]));
    return load_float(type, row + wrap(i0, in.shape[0]) * in.stride[0], 0);
}

KERNEL void map(Index tasks, OUTPUT(out), INPUT(in), INPUT(other), Index out_type, Index in_type,
                Index other_type, Index function, float p, float q, Index operation) {
    Index task = item_task();
    if (task >= tasks)
        return;
    Index i0 = take(&task, out.shape[0]);
    Place place = place_of(task, out);
    float x = apply(function, load_repeated(PASS(in), in_type, i0, place), p, q);
    if (other_data)
        x = combine(operation, x, load_repeated(PASS(other), other_type, i0, place));
    store_float(out_type, ROW_AT(out, place) + i0 * out.stride[0], 0, x);
}
