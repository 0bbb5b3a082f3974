/* GPT-2's forward pass in OpenCL C 1.2, for any device. forward.c describes the weights' layout.

   Every kernel runs in groups of GROUP work-items, and the grid's second axis is the row: the token
   within a batch. A parameter that ends in `_at` is an index into the buffer before it. */

/* PANEL must match weights.h, and GROUP must match portable.c. */
enum { PANEL = 32, GROUP = 128, SLICES = GROUP / PANEL };

#define ITEM ((int)get_local_id(0))
#define ROW ((int)get_group_id(1))

int padded(int columns) { return (columns + PANEL - 1) / PANEL * PANEL; }

/* Returns, to every work-item, the sum or the maximum of the group's values. */
float reduce_group(local float *shared, float value, bool largest) {
    shared[ITEM] = value;
    for (int step = GROUP / 2; step > 0; step /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (ITEM < step) {
            float mine = shared[ITEM], other = shared[ITEM + step];
            shared[ITEM] = largest ? fmax(mine, other) : mine + other;
        }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    float result = shared[0];
    barrier(CLK_LOCAL_MEM_FENCE);
    return result;
}

/* Multiplies this row of `in` by this group's panel, and returns column ITEM % PANEL of that.
   The group reads SLICES rows of the panel at a time, so neighbours read neighbouring weights. */
float multiply(local float *shared, global const float *in, global const float *matrix, int depth) {
    global const float *panel = matrix + get_group_id(0) * depth * PANEL;
    in += ROW * padded(depth);
    float sum = 0;
    for (int k = ITEM / PANEL; k < depth; k += SLICES)
        sum += in[k] * panel[k * PANEL + ITEM % PANEL];
    shared[ITEM] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    sum = 0;
    for (int slice = 0; slice < SLICES; slice++)
        sum += shared[slice * PANEL + ITEM % PANEL];
    return sum;
}

/* The tanh form of GELU, using (1 + tanh(u)) / 2 = 1 / (1 + e^(-2u)). */
float gelu(float x) {
    const float sqrt_2_over_pi = 0.79788456f;
    return x / (1 + exp(-2 * sqrt_2_over_pi * (x + 0.044715f * x * x * x)));
}

typedef enum { STORE, GELU, ADD } Finish;

void linear_then(Finish finish, local float *shared, global float *out, global const float *in,
                 global const float *matrix, global const float *bias, int inputs) {
    float y = multiply(shared, in, matrix, inputs);
    if (ITEM < PANEL) {
        int column = get_group_id(0) * PANEL + ITEM;
        global float *to = out + ROW * get_num_groups(0) * PANEL + column;
        y += bias[column];
        *to = finish == GELU ? gelu(y) : finish == ADD ? *to + y : y;
    }
}

/* out = in x matrix + bias, with a group for each panel */
kernel void linear(global float *out, global const float *in, global const float *arena,
                   long matrix_at, long bias_at, int inputs) {
    local float shared[GROUP];
    linear_then(STORE, shared, out, in, arena + matrix_at, arena + bias_at, inputs);
}

/* out = gelu(in x matrix + bias) */
kernel void linear_gelu(global float *out, global const float *in, global const float *arena,
                        long matrix_at, long bias_at, int inputs) {
    local float shared[GROUP];
    linear_then(GELU, shared, out, in, arena + matrix_at, arena + bias_at, inputs);
}

/* out += in x matrix + bias */
kernel void linear_add(global float *out, global const float *in, global const float *arena,
                       long matrix_at, long bias_at, int inputs) {
    local float shared[GROUP];
    linear_then(ADD, shared, out, in, arena + matrix_at, arena + bias_at, inputs);
}

/* The token table is the one packed for the logits, in which each token is a column. */
kernel void embed(global float *out, global const int *tokens, global const float *arena,
                  long token_table_at, long position_table_at, int width, int position) {
    long token = tokens[position + ROW];
    global const float *panel = arena + token_table_at + token / PANEL * width * PANEL;
    global const float *place = arena + position_table_at + (long)(position + ROW) * width;
    for (int i = ITEM; i < width; i += GROUP)
        out[ROW * padded(width) + i] = panel[i * PANEL + token % PANEL] + place[i];
}

kernel void layer_norm(global float *out, global const float *in, global const float *arena,
                       long gain_at, long bias_at, float epsilon, int width) {
    local float shared[GROUP];
    in += ROW * padded(width);
    out += ROW * padded(width);
    float sum = 0, squares = 0;
    for (int i = ITEM; i < width; i += GROUP)
        sum += in[i];
    float mean = reduce_group(shared, sum, false) / width;
    for (int i = ITEM; i < width; i += GROUP)
        squares += (in[i] - mean) * (in[i] - mean);
    float scale = rsqrt(reduce_group(shared, squares, false) / width + epsilon);
    for (int i = ITEM; i < width; i += GROUP)
        out[i] = (in[i] - mean) * scale * arena[gain_at + i] + arena[bias_at + i];
}

/* Adds a row's keys and values to a layer's cache. The keys come first, with a column for each
   position; the values have a row for each. */
kernel void store_kv(global float *cache, long cache_at, global const float *qkv, int width,
                     int capacity, int position) {
    global float *keys = cache + cache_at, *values = keys + capacity * width;
    qkv += ROW * padded(3 * width);
    for (int i = ITEM; i < width; i += GROUP) {
        keys[i * capacity + position + ROW] = qkv[width + i];
        values[(position + ROW) * width + i] = qkv[2 * width + i];
    }
}

/* Computes causal attention for one row, with a group for each head. */
kernel void attention(global float *out, global float *scores, global const float *cache,
                      long cache_at, global const float *qkv, int width, int capacity,
                      int position) {
    local float shared[GROUP];
    int head = get_group_id(0), heads = get_num_groups(0), size = width / heads;
    int first = head * size, count = position + ROW + 1;
    global const float *keys = cache + cache_at, *values = keys + capacity * width;
    global const float *query = qkv + ROW * padded(3 * width);
    scores += (ROW * heads + head) * capacity;

    float top = -INFINITY, total = 0;
    for (int p = ITEM; p < count; p += GROUP) {
        float score = 0;
        for (int i = first; i < first + size; i++)
            score += query[i] * keys[i * capacity + p];
        scores[p] = score;
        top = fmax(top, score);
    }
    top = reduce_group(shared, top, true);
    for (int p = ITEM; p < count; p += GROUP) {
        scores[p] = exp((scores[p] - top) * rsqrt((float)size));
        total += scores[p];
    }
    total = reduce_group(shared, total, false);
    barrier(CLK_GLOBAL_MEM_FENCE);

    for (int i = first + ITEM; i < first + size; i += GROUP) {
        float mixed = 0;
        for (int p = 0; p < count; p++)
            mixed += scores[p] * values[p * width + i];
        out[ROW * padded(width) + i] = mixed / total;
    }
}

/* A token, or -1 where every logit was NaN. */
typedef struct {
    float logit;
    int token;
} Candidate;

/* The lowest id wins a tie. */
Candidate better(Candidate best, Candidate other) {
    bool wins = other.logit > best.logit || (other.logit == best.logit && other.token < best.token);
    return wins ? other : best;
}

/* Computes one panel of logits and keeps only its best. */
kernel void best_in_panel(global Candidate *candidates, global const float *in,
                          global const float *arena, long table_at, int width, int vocab) {
    local float shared[GROUP], logits[GROUP];
    logits[ITEM] = multiply(shared, in, arena + table_at, width);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (ITEM == 0) {
        int first = get_group_id(0) * PANEL;
        Candidate best = {-INFINITY, -1};
        for (int i = 0; i < PANEL && first + i < vocab; i++)
            best = better(best, (Candidate){logits[i], first + i});
        candidates[get_group_id(0)] = best;
    }
}

/* Makes the best candidate the token after `position`. */
kernel void append_best(global int *tokens, global const Candidate *candidates, int count,
                        int position) {
    local Candidate finalists[GROUP];
    Candidate best = {-INFINITY, -1};
    for (int i = ITEM; i < count; i += GROUP)
        best = better(best, candidates[i]);
    finalists[ITEM] = best;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (ITEM == 0) {
        for (int i = 1; i < GROUP; i++)
            best = better(best, finalists[i]);
        tokens[position + 1] = best.token;
    }
}
