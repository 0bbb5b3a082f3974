/* tgk_rope. A work-item rotates one pair, or copies one of the elements that are in no pair. */
#include "floats.h"

KERNEL void rope(Index tasks, OUTPUT(out), INPUT(in), INPUT(table), Index type, Index first,
                 Index halves) {
    Index task = item_task(), pairs = table.shape[0] / 2;
    if (task >= tasks)
        return;
    Index part = take(&task, in.shape[0] - pairs);
    Place place = place_of(task, in);
    global const uchar *from = ROW_AT(in, place);
    global uchar *to = ROW_AT(out, place);
    if (part >= pairs) {
        Index i = part - pairs < first ? part - pairs : part + pairs;
        store_float(type, to, i, load_float(type, from, i));
        return;
    }
    global const float *rotation = (global const float *)ROW(table, place.i2, 0, 0);
    Index i = first + (halves ? part : 2 * part), j = i + (halves ? pairs : 1);
    float cosine = rotation[part], sine = rotation[pairs + part];
    float x = load_float(type, from, i), y = load_float(type, from, j);
    store_float(type, to, i, x * cosine - y * sine);
    store_float(type, to, j, x * sine + y * cosine);
}
