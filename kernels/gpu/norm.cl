/* tgk_norm. A group normalises one row. */
#include "normaliser.h"

KERNEL void norm(Index tasks, OUTPUT(out), INPUT(in), INPUT(gain), INPUT(bias), float epsilon) {
    local Reduction shared;
    if (group_task() >= tasks)
        return;
    Place place = place_of(group_task(), in);
    Index length = in.shape[0];
    Normaliser n = measure(&shared, ROW_AT(in, place), length, PASS(gain), PASS(bias), epsilon);
    /* `out` may be `in`, and the work-item that writes an element is not the one that measured it.
     */
    barrier(CLK_GLOBAL_MEM_FENCE);
    for (Index quad = item(); 4 * quad < length; quad += GROUP)
        store_float_quad(TGK_F32, ROW_AT(out, place), quad, length, normalised_quad(n, quad));
    end_group();
}
