/* tgk_attention for a few queries, as in decoding.

   A group takes one query, a range of heads, and every `splits`-th block of keys. With more than
   one split it leaves partial results for attend_merge.c. */
#include "attention.h"
#include "partial.h"

enum { KEY_BLOCK = 16, KEY_VECTORS = (KEY_SIZE + LANES - 1) / LANES };

/* Rows are padded with zeros to whole vectors. */
typedef struct {
    Floats keys[KEY_BLOCK][KEY_VECTORS], values[KEY_BLOCK][VALUE_VECTORS];
    Index first, count;
} Block;

typedef struct {
    Floats query[KEY_VECTORS];
    Partial partial;
    Visible visible;
    float slope;
} Head;

/* The scores of the block's keys from `i` on. */
INLINE Floats score(const Attention *a, const Head *head, const Block *block, Index i) {
    Floats sums[LANES] = {0};
    for (int v = 0; v < KEY_VECTORS; v++)
        UNROLL for (int k = 0; k < LANES; k++) {
            sums[k] += block->keys[i + k][v] * head->query[v];
        }
    Floats scores = apply_softcap(a, sums_of_lanes(sums));
    const Index key = block->first + i;
    if (head->visible.mask)
        scores = add_mask(scores, load_at(TGK_F16, head->visible.mask, key, a->key_count),
                          splat(head->slope));
    return pad(scores, key, head->visible.end, -INFINITE);
}

/* Updates `vectors` vectors of the result from `first` on. They stay in registers meanwhile. */
INLINE void add_values(Partial *partial, const Block *block, const float *weights, Floats shrink,
                       int first, int vectors) {
    Floats sums[8];
    UNROLL for (int v = 0; v < vectors; v++) { sums[v] = partial->result[first + v] * shrink; }
    NO_UNROLL for (Index i = 0; i < block->count; i++) {
        UNROLL for (int v = 0; v < vectors; v++) {
            sums[v] += block->values[i][first + v] * weights[i];
        }
    }
    UNROLL for (int v = 0; v < vectors; v++) { partial->result[first + v] = sums[v]; }
}

INLINE void attend_to_block(const Attention *a, Head *head, const Block *block) {
    Partial *partial = &head->partial;
    Floats weights[KEY_BLOCK / LANES], tops = splat(partial->top), sums = {0};
    UNROLL for (int v = 0; v < KEY_BLOCK / LANES; v++) {
        weights[v] = score(a, head, block, v * LANES);
        tops = maximum(weights[v], tops);
    }
    const float top = largest_lane(tops);
    UNROLL for (int v = 0; v < KEY_BLOCK / LANES; v++) {
        sums += weights[v] = exponential(weights[v] - top);
    }
    const Floats shrink = exponential(splat(partial->top - top));
    partial->top = top;
    partial->sum = partial->sum * shrink[0] + sum_of_lanes(sums);
    for (int v = 0; v + 8 <= VALUE_VECTORS; v += 8)
        add_values(partial, block, (const float *)weights, shrink, v, 8);
    if (VALUE_VECTORS % 8)
        add_values(partial, block, (const float *)weights, shrink, VALUE_VECTORS / 8 * 8,
                   VALUE_VECTORS % 8);
}

INLINE void start_head(const Attention *a, Head *head, Row row, Visible previous) {
    const char *query = a->queries + offset_of(&a->query_layout, row);
    for (int v = 0; v < KEY_VECTORS; v++)
        head->query[v] = load_at(TGK_F32, query, v * LANES, KEY_SIZE) * a->scale;
    head->partial = (Partial){.top = LOWEST};
    head->visible = visible_keys(a, row, previous);
    head->slope = slope_of(row.i2, a->query_layout.shape[2], a->max_bias);
}

/* The cache has other heads between one key and the next, which defeats the CPU's prefetcher. */
INLINE void prefetch_keys(const Attention *a, Index first, Index end, Index head, Index batch) {
    batch /= a->query_layout.shape[3] / a->key_layout.shape[3];
    for (Index key = first; key < smaller(first + KEY_BLOCK, end); key++) {
        for (int at = 0; at < TGK_ROW_BYTES(KEY_TYPE, KEY_SIZE); at += CACHE_LINE)
            __builtin_prefetch(a->keys + ROW_OFFSET(a->key_layout, key, head, batch) + at);
        for (int at = 0; at < TGK_ROW_BYTES(VALUE_TYPE, VALUE_SIZE); at += CACHE_LINE)
            __builtin_prefetch(a->values + ROW_OFFSET(a->value_layout, key, head, batch) + at);
    }
}

/* `partials` has axes (split, query, head, batch). `key_heads` is how many each group takes. */
void attend_few(ATTENTION_PARAMETERS, Partial *partials, Index splits, Index key_heads, Index split,
                Index head_group, Index query_and_batch) {
    ATTENTION_ARGUMENTS(a);
    const Index *shape = query_layout.shape, sharing = shape[2] / key_layout.shape[2];
    const Index query = query_and_batch % shape[1], batch = query_and_batch / shape[1];
    const Index first_key_head = head_group * key_heads, first_head = first_key_head * sharing;
    Head heads[key_heads * sharing];
    Index begin = key_count, end = 0;
    for (Index h = 0; h < key_heads * sharing; h++) {
        start_head(&a, &heads[h], (Row){query, first_head + h, batch, 0},
                   h ? heads[h - 1].visible : (Visible){0});
        begin = smaller(begin, heads[h].visible.begin);
        end = larger(end, heads[h].visible.end);
    }

    Block block = {0};
    for (block.first = begin + split * KEY_BLOCK; block.first < end;
         block.first += splits * KEY_BLOCK) {
        block.count = smaller(KEY_BLOCK, end - block.first);
        for (Index k = 0; k < key_heads; k++) {
            read_keys(&a, (float *)block.keys, KEY_VECTORS * LANES, (float *)block.values,
                      VALUE_VECTORS * LANES, block.first, block.count, first_key_head + k, batch);
            const bool is_last = k + 1 == key_heads;
            prefetch_keys(&a, block.first + (is_last ? splits * KEY_BLOCK : 0), end,
                          first_key_head + (is_last ? 0 : k + 1), batch);
            NO_UNROLL for (Index h = k * sharing; h < (k + 1) * sharing; h++) {
                attend_to_block(&a, &heads[h], &block);
            }
        }
    }

    for (Index h = 0, head = first_head; h < key_heads * sharing; h++, head++) {
        if (splits > 1)
            partials[((batch * shape[2] + head) * shape[1] + query) * splits + split] =
                heads[h].partial;
        else
            merge_partials((float *)(out + ROW_OFFSET(out_layout, query, head, batch)),
                           &heads[h].partial, 1, sinks ? sinks[head] : -INFINITE);
    }
}
