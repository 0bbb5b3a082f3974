/* Attention with an online softmax, one tile of ATTENTION_KEYS keys at a time.

   A group takes queries that read the same keys: the heads that share them, for one position after
   another. Each line of the group has QUERIES of those. A work-item scores four keys of the tile,
   LINE apart, and sums one quad of each section of the values. Keys and values pass through local
   memory a section at a time, so the head size does not change how much is needed.

   Macros: KEY_TYPE, VALUE_TYPE, VALUE_SECTIONS, and QUERIES from the including file. */
#include "decode.h"
#include "reduce.h"
#include "scoring.h"

enum { LINES = GROUP / LINE };

/* `keys` to `mask_stride3` come from tgk_pass_keys. */
#define ATTENTION_PARAMETERS                                                                       \
    Index tasks, OUTPUT(out), INPUT(queries), INPUT(keys), INPUT(values), INPUT(mask),             \
        Index key_count, Index mask_stride1, Index mask_stride2, Index mask_stride3, float scale,  \
        float max_bias, float softcap, Index causal
#define ATTENTION_ARGUMENTS                                                                        \
    tasks, PASS(out), PASS(queries), PASS(keys), PASS(values), PASS(mask), key_count,              \
        mask_stride1, mask_stride2, mask_stride3, scale, max_bias, softcap, causal

/* The padding puts the rows in different banks. */
typedef struct {
    float4 tile[ATTENTION_KEYS][LINE + 1];      /* a section of the keys or of the values */
    float4 by_query[QUERIES * LINES][LINE + 1]; /* a section of the queries, or the keys' weights */
    float by_lane[QUERIES * LINES][LINE];       /* for reducing over a line */
    Reduction reduction;
} Shared;

/* The keys or the values of one head. */
typedef struct {
    global const uchar *start;
    Index stride, length, count;
} Head;

typedef struct {
    bool exists; /* false past the last query */
    Place place;
    global const uchar *row, *mask;
    Index visible; /* keys from this one on are hidden */
    float slope;
    float largest, sum; /* `sum` covers only this work-item's keys until `attend` ends */
    float4 values[VALUE_SECTIONS];
} Query;

#define EACH_QUERY(q) _Pragma("unroll") for (int q = 0; q < QUERIES; q++)
#define EACH_SECTION(s) _Pragma("unroll") for (int s = 0; s < VALUE_SECTIONS; s++)

INLINE int lane(void) { return item() % LINE; }
INLINE int slot(int q) { return item() / LINE + q * LINES; }

INLINE void start_query(Query *query, ATTENTION_PARAMETERS, Index index, Index key_head,
                        Index batch) {
    Index sharers = queries.shape[2] / keys.shape[2];
    Index head = key_head * sharers + take(&index, sharers), later = queries.shape[1] - 1 - index;
    Place place = {min(index, queries.shape[1] - 1), head, batch};
    query->exists = later >= 0;
    query->place = place;
    query->row = ROW_AT(queries, place);
    query->mask = 0;
    if (mask_data)
        query->mask = mask_data + mask.offset + place.i1 * mask_stride1 +
                      wrap(head, mask.shape[2]) * mask_stride2 +
                      wrap(batch, mask.shape[3]) * mask_stride3;
    query->visible = later < 0 ? 0 : causal ? key_count - later : key_count;
    query->slope = alibi_slope(max_bias, head, queries.shape[2]);
    query->largest = NO_SCORE;
    query->sum = 0;
    EACH_SECTION(s) { query->values[s] = 0; }
}

INLINE float bias_of(const Query *query, Index key) {
    if (key >= query->visible)
        return -INFINITY;
    return query->mask ? query->slope * load_float(TGK_F16, query->mask, key) : 0;
}

/* Finds what the mask adds to this work-item's scores. Returns whether the group sees any key. */
INLINE bool load_biases(local Shared *shared, const Query *own, Index first, float4 *biases) {
    Index key = first + lane();
    float largest = -INFINITY;
    EACH_QUERY(q) {
        biases[q] = (float4)(bias_of(&own[q], key), bias_of(&own[q], key + LINE),
                             bias_of(&own[q], key + 2 * LINE), bias_of(&own[q], key + 3 * LINE));
        largest = fmax(largest, largest_of(biases[q]));
    }
    return group_max(&shared->reduction, largest) > -INFINITY;
}

INLINE void load_tile(local Shared *shared, int type, Head head, Index first, int section) {
    for (int i = 0; i < ATTENTION_KEYS; i += LINES) {
        int key = i + slot(0);
        Row row = row_of(type, false, head.start, head.stride, min(first + key, head.count - 1));
        shared->tile[key][lane()] = load_quad(row, section * LINE + lane(), head.length);
    }
}

INLINE void multiply_keys(local const Shared *shared, float4 *scores) {
    for (int quad = 0; quad < LINE; quad++)
        EACH_QUERY(q) {
            float4 x = shared->by_query[slot(q)][quad], sums = scores[q];
            scores[q] = (float4)(add_dot(sums.x, x, shared->tile[lane()][quad]),
                                 add_dot(sums.y, x, shared->tile[lane() + LINE][quad]),
                                 add_dot(sums.z, x, shared->tile[lane() + 2 * LINE][quad]),
                                 add_dot(sums.w, x, shared->tile[lane() + 3 * LINE][quad]));
        }
}

INLINE void score_tile(local Shared *shared, const Query *own, Head keys, Index first,
                       float4 *scores) {
    EACH_QUERY(q) { scores[q] = 0; }
    for (int section = 0; section * ATTENTION_SECTION < keys.length; section++) {
        load_tile(shared, KEY_TYPE, keys, first, section);
        EACH_QUERY(q) {
            shared->by_query[slot(q)][lane()] =
                load_float_quad(TGK_F32, own[q].row, section * LINE + lane(), keys.length);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        if (own[0].exists)
            multiply_keys(shared, scores);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}

INLINE float4 adjust_scores(float4 scores, float4 biases, float scale, float softcap) {
    scores *= scale;
    if (softcap != 0)
        scores = softcap * tanh(scores / softcap);
    return select(scores + biases, biases, biases == -INFINITY);
}

/* Puts the keys' weights in `by_query`, and rescales what earlier tiles added. */
INLINE void weigh_tile(local Shared *shared, Query *own, const float4 *scores) {
    EACH_QUERY(q) { shared->by_lane[slot(q)][lane()] = largest_of(scores[q]); }
    barrier(CLK_LOCAL_MEM_FENCE);
    EACH_QUERY(q) {
        float largest = own[q].largest;
        for (int i = 0; i < LINE; i++)
            largest = fmax(largest, shared->by_lane[slot(q)][i]);
        float decay = exp(own[q].largest - largest);
        float4 weights = exp(scores[q] - largest);
        shared->by_query[slot(q)][lane()] = weights;
        own[q].largest = largest;
        own[q].sum = own[q].sum * decay + sum_of(weights);
        EACH_SECTION(s) { own[q].values[s] *= decay; }
    }
}

INLINE void multiply_values(local const Shared *shared, Query *own, int section) {
    for (int key = 0; key < LINE; key++)
        EACH_QUERY(q) {
            float4 weights = shared->by_query[slot(q)][key];
            own[q].values[section] = own[q].values[section] +
                                     weights.x * shared->tile[key][lane()] +
                                     weights.y * shared->tile[key + LINE][lane()] +
                                     weights.z * shared->tile[key + 2 * LINE][lane()] +
                                     weights.w * shared->tile[key + 3 * LINE][lane()];
        }
}

INLINE void add_values(local Shared *shared, Query *own, Head values, Index first) {
    EACH_SECTION(s) {
        load_tile(shared, VALUE_TYPE, values, first, s);
        barrier(CLK_LOCAL_MEM_FENCE);
        if (own[0].exists)
            multiply_values(shared, own, s);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}

INLINE void total_sums(local Shared *shared, Query *own) {
    EACH_QUERY(q) { shared->by_lane[slot(q)][lane()] = own[q].sum; }
    barrier(CLK_LOCAL_MEM_FENCE);
    EACH_QUERY(q) {
        own[q].sum = 0;
        for (int i = 0; i < LINE; i++)
            own[q].sum += shared->by_lane[slot(q)][i];
    }
}

/* Fills `own` with a task's queries, and their sums over tile `share` and every `shares`th one. */
INLINE void attend(local Shared *shared, Query *own, ATTENTION_PARAMETERS, Index task, Index share,
                   Index shares) {
    Index per_key_head = queries.shape[1] * queries.shape[2] / keys.shape[2];
    Index first_query = take(&task, divide_up(per_key_head, QUERIES * LINES)) * QUERIES * LINES;
    Index head = take(&task, keys.shape[2]), batch = task * keys.shape[3] / queries.shape[3];
    EACH_QUERY(q) { start_query(&own[q], ATTENTION_ARGUMENTS, first_query + slot(q), head, task); }
    Head key_head = {ROW(keys, 0, head, batch), keys.stride[1], keys.shape[0], key_count};
    Head value_head = {ROW(values, 0, head, batch), values.stride[1], values.shape[0], key_count};
    for (Index first = share * ATTENTION_KEYS; first < key_count;
         first += shares * ATTENTION_KEYS) {
        float4 biases[QUERIES], scores[QUERIES];
        if (!load_biases(shared, own, first, biases))
            continue;
        score_tile(shared, own, key_head, first, scores);
        EACH_QUERY(q) { scores[q] = adjust_scores(scores[q], biases[q], scale, softcap); }
        weigh_tile(shared, own, scores);
        add_values(shared, own, value_head, first);
    }
    total_sums(shared, own);
}

INLINE void store_values(global uchar *row, Index length, const Query *query, float factor) {
    EACH_SECTION(s) {
        store_float_quad(TGK_F32, row, s * LINE + lane(), length, query->values[s] * factor);
    }
}
