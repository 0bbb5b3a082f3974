/* Packs or unpacks whole panels of `in` into `out`, which must not overlap it. A work-item moves
   one 16-bit word. blocks.h describes the layout. */
#include "blocks.h"

KERNEL void pack(Index tasks, OUTPUT(out), INPUT(in), Index type, Index blocks, Index unpacks) {
    Index plain = item_task(), rest = plain;
    if (plain >= tasks)
        return;
    int block_words = TGK_BLOCK_BYTES(type) / 2, word = take(&rest, block_words);
    Index block = take(&rest, blocks);
    int lane = take(&rest, PANEL);
    Index packed = (rest * blocks + block) * PANEL * block_words + packed_word(type, lane, word);
    global const ushort *from = (global const ushort *)ROW(in, 0, 0, 0);
    ((global ushort *)ROW(out, 0, 0, 0))[unpacks ? plain : packed] = from[unpacks ? packed : plain];
}
