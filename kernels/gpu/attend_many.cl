/* Attention with enough queries to fill the device. A group reads every key for its queries. */
#define QUERIES MANY_QUERIES_PER_LINE
#include "attention.h"

KERNEL void attend_many(ATTENTION_PARAMETERS, INPUT(sinks)) {
    local Shared shared;
    if (group_task() >= tasks)
        return;
    Query own[QUERIES];
    attend(&shared, own, ATTENTION_ARGUMENTS, group_task(), 0, 1);
    EACH_QUERY(q) {
        Place place = own[q].place;
        float factor = softmax_factor(own[q].largest, own[q].sum, sink_of(PASS(sinks), place.i2));
        if (own[q].exists)
            store_values(ROW_AT(out, place), out.shape[0], &own[q], factor);
    }
    end_group();
}
