/* Where the bytes of a quantised block are, packed or not.

   A block is a series of 16-byte *chunks*, with a few 16-bit *words* before or after them. A packed
   matrix is a series of panels of PANEL rows. For each block of a row, a panel holds the first
   chunk of every row, then the second chunk of every row, and so on, and then the other words in
   the same way. So chunks are aligned, and work-items on neighbouring rows load neighbouring ones.
   A panel takes the same bytes as its rows did. */
#include "task.h"

typedef struct {
    int type;
    bool packed;
    global const uchar *start; /* of the row, or of its panel if it is packed */
    int lane;                  /* the row's index in its panel */
} Row;

INLINE Row row_of(int type, bool packed, global const uchar *matrix, Index stride, Index index) {
    int lane = packed ? (int)index & (PANEL - 1) : 0;
    Row row = {type, packed, matrix + (index - lane) * stride, lane};
    return row;
}

/* Returns the part of a row that starts at a block. */
INLINE Row from_block(Row row, Index block) {
    row.start += block * TGK_BLOCK_BYTES(row.type) * (row.packed ? PANEL : 1);
    return row;
}

INLINE int words_before_chunks(int type) {
    return type == TGK_Q5_0 ? 3 : type == TGK_Q8_0 || type == TGK_Q4_0 ? 1 : 0;
}

/* Returns the index, among the words of a panel's blocks, of one word of one of those blocks. */
INLINE int packed_word(int type, int lane, int word) {
    int in_chunks = TGK_BLOCK_BYTES(type) / 16 * 8, i = word - words_before_chunks(type);
    if (i >= 0 && i < in_chunks)
        return (i / 8 * PANEL + lane) * 8 + i % 8;
    return (i < 0 ? in_chunks + word : word) * PANEL + lane;
}

INLINE global const ushort *word_address(Row block, int word) {
    return (global const ushort *)block.start +
           (block.packed ? packed_word(block.type, block.lane, word) : word);
}

INLINE global const ushort *chunk_address(Row block, int chunk) {
    return (global const ushort *)block.start + (block.packed
                                                     ? (chunk * PANEL + block.lane) * 8
                                                     : words_before_chunks(block.type) + chunk * 8);
}

INLINE uint4 load_chunk(Row block, int chunk) {
    global const ushort *words = chunk_address(block, chunk);
    return block.packed ? *(global const uint4 *)words : as_uint4(vload8(0, words));
}
