/* tgk_attention for many queries.

   A group takes a run of the (query, head) pairs that share one head of keys, and puts a pair in
   each lane of its panels. Both products then use the inner loop of matrix products, and the
   softmax needs no sum across lanes. Keys come a block at a time, and the results so far are scaled
   down whenever a block raises the largest score. */
#include "attention.h"
#include "tile.h"

/* PANELS must equal ATTENTION_PANELS in host/cpu_attention.c. */
enum { PANELS = 4, KEY_BLOCK = 48 };

typedef struct {
    PanelFloats queries[KEY_SIZE], results[VALUE_SIZE];
    PanelFloats top, sum, slopes;
    Row rows[PANEL];
    Visible visible[PANEL];
    Index begin, end;                   /* the keys that any lane sees */
    Index unmasked_begin, unmasked_end; /* keys for which the mask is 0 in every lane */
} Panel;

/* Lanes past the last pair repeat it. */
INLINE void start_panel(const Attention *a, Panel *panel, Index first, Index pairs, Index key_head,
                        Index batch) {
    const Index heads = a->query_layout.shape[2], sharing = heads / a->key_layout.shape[2];
    __builtin_memset(panel->results, 0, sizeof panel->results);
    panel->begin = panel->unmasked_end = a->key_count;
    panel->end = panel->unmasked_begin = 0;
    Visible visible = {0};
    for (int lane = 0; lane < PANEL; lane++) {
        const Index pair = smaller(first + lane, pairs - 1);
        const Row row = {pair / sharing, key_head * sharing + pair % sharing, batch, 0};
        const float *query = (const float *)(a->queries + offset_of(&a->query_layout, row));
        for (int i = 0; i < KEY_SIZE; i++)
            panel->queries[i].lanes[lane] = query[i] * a->scale;
        const float sink = a->sinks ? a->sinks[row.i2] : -INFINITE;
        panel->top.lanes[lane] = sink > LOWEST ? sink : LOWEST;
        panel->sum.lanes[lane] = sink > LOWEST;
        panel->slopes.lanes[lane] = slope_of(row.i2, heads, a->max_bias);
        panel->rows[lane] = row;
        panel->visible[lane] = visible = visible_keys(a, row, visible);
        panel->begin = smaller(panel->begin, visible.begin);
        panel->end = larger(panel->end, visible.end);
        panel->unmasked_begin = larger(panel->unmasked_begin, visible.begin);
        panel->unmasked_end = smaller(panel->unmasked_end, visible.unmasked_end);
    }
}

INLINE void mask_scores(const Panel *panel, PanelFloats *scores, Index key) {
    uint16_t mask[PANEL];
    for (int lane = 0; lane < PANEL; lane++) {
        const Visible *visible = &panel->visible[lane];
        mask[lane] = key >= visible->end ? 0xfc00 : visible->mask ? visible->mask[key] : 0;
    }
    UNROLL for (int v = 0; v < PANEL_VECTORS; v++) {
        scores->vectors[v] =
            add_mask(scores->vectors[v], load(TGK_F16, mask + v * LANES), panel->slopes.vectors[v]);
    }
}

/* Turns scores into weights, and rescales what the panel has summed so far to match. */
INLINE void weigh(Panel *panel, PanelFloats *scores, Index count) {
    UNROLL for (int v = 0; v < PANEL_VECTORS; v++) {
        Floats top = panel->top.vectors[v], sum = {0};
        for (Index i = 0; i < count; i++)
            top = maximum(scores[i].vectors[v], top);
        for (Index i = 0; i < count; i++)
            sum += scores[i].vectors[v] = exponential(scores[i].vectors[v] - top);
        const Floats shrink = exponential(panel->top.vectors[v] - top);
        panel->top.vectors[v] = top;
        panel->sum.vectors[v] = panel->sum.vectors[v] * shrink + sum;
        for (int i = 0; i < VALUE_SIZE; i++)
            panel->results[i].vectors[v] *= shrink;
    }
}

INLINE void attend_to_block(const Attention *a, Panel *panel, const float *keys,
                            const float *values, Index first, Index count) {
    PanelFloats scores[KEY_BLOCK];
    multiply_rows(scores, panel->queries, (Strided){keys, KEY_SIZE, 1}, KEY_SIZE, false, count);
    for (Index i = 0; a->softcap != 0 && i < count * PANEL_VECTORS; i++)
        ((Floats *)scores)[i] = apply_softcap(a, ((Floats *)scores)[i]);
    for (Index i = 0; i < count; i++)
        if (first + i < panel->unmasked_begin || first + i >= panel->unmasked_end)
            mask_scores(panel, &scores[i], first + i);
    weigh(panel, scores, count);
    multiply_rows(panel->results, scores, (Strided){values, 1, VALUE_SIZE}, count, true,
                  VALUE_SIZE);
}

INLINE void finish_panel(const Attention *a, const Panel *panel, Index lanes) {
    for (Index lane = 0; lane < lanes; lane++) {
        float *out = (float *)(a->out + offset_of(&a->out_layout, panel->rows[lane]));
        const float sum = panel->sum.lanes[lane], inverse = sum == 0 ? 0 : 1 / sum;
        for (int i = 0; i < VALUE_SIZE; i++)
            out[i] = panel->results[i].lanes[lane] * inverse;
    }
}

void attend_many(ATTENTION_PARAMETERS, Index run, Index key_head, Index batch) {
    ATTENTION_ARGUMENTS(a);
    const Index pairs = query_layout.shape[1] * (query_layout.shape[2] / key_layout.shape[2]);
    /* Later queries usually see more keys. They go first, so that the threads finish together. */
    const Index first = (divide_up(pairs, PANELS * PANEL) - 1 - run) * PANELS * PANEL;
    const Index panel_count = smaller(PANELS, divide_up(pairs - first, PANEL));
    Panel panels[PANELS];
    Index begin = key_count, end = 0;
    NO_UNROLL for (Index p = 0; p < panel_count; p++) {
        start_panel(&a, &panels[p], first + p * PANEL, pairs, key_head, batch);
        begin = smaller(begin, panels[p].begin);
        end = larger(end, panels[p].end);
    }
    for (Index key = begin; key < end; key += KEY_BLOCK) {
        _Alignas(Floats) float block_keys[KEY_BLOCK * KEY_SIZE],
            block_values[KEY_BLOCK * VALUE_SIZE];
        read_keys(&a, block_keys, KEY_SIZE, block_values, VALUE_SIZE, key,
                  smaller(KEY_BLOCK, end - key), key_head, batch);
        NO_UNROLL for (Panel *panel = panels; panel < panels + panel_count; panel++) {
            if (key < panel->end && key + KEY_BLOCK > panel->begin)
                attend_to_block(&a, panel, block_keys, block_values, key,
                                smaller(KEY_BLOCK, panel->end - key));
        }
    }
    NO_UNROLL for (Index p = 0; p < panel_count; p++) {
        finish_panel(&a, &panels[p], smaller(PANEL, pairs - first - p * PANEL));
    }
}
