/* Packs a matrix in place, a piece at a time: each piece is copied to a temporary, and rearranged
   from there into the same bytes. */
#include "gpu.h"

enum { PIECE_BYTES = 4 << 20, CHUNK_BYTES = 16 };

/* Rows of floats already give aligned, coalesced loads. Chunks cannot be aligned if the matrix is
   not. */
static bool gains_from_panels(const tgk_tensor *matrix) {
    return TGK_IS_QUANTISED(matrix->type) && matrix->offset % CHUNK_BYTES == 0;
}

bool tgk_gpu_is_in_panels(const tgk_tensor *matrix) {
    return matrix->packed && gains_from_panels(matrix);
}

static void pack_piece(tgk_program *program, const tgk_tensor *matrix, int64_t start, int64_t bytes,
                       bool unpack) {
    int64_t mark = tgk_mark_temporaries(program);
    tgk_tensor piece =
        tgk_dense(matrix->buffer, matrix->offset + start, TGK_I32, bytes / 4, 1, 1, 1);
    tgk_tensor copy = temporary_like(program, TGK_I32, &piece);
    tgk_gpu_map(program, &(tgk_map_op){.out = copy, .in = piece});
    tgk_gpu_launch_items(program, "gpu/pack", bytes / 2);
    tgk_pass_tensor(program, &piece);
    tgk_pass_tensor(program, &copy);
    tgk_pass_index(program, matrix->type);
    tgk_pass_index(program, matrix->shape[0] / TGK_BLOCK_LENGTH(matrix->type));
    tgk_pass_index(program, unpack);
    tgk_release_temporaries(program, mark);
}

void tgk_gpu_pack(tgk_program *program, const tgk_tensor *matrix, bool unpack) {
    if (!gains_from_panels(matrix))
        return;
    int64_t panel = PANEL * row_bytes(matrix), bytes = divide_up(matrix->shape[1], PANEL) * panel;
    int64_t piece = larger(PIECE_BYTES / panel, 1) * panel;
    for (int64_t start = 0; start < bytes; start += piece)
        pack_piece(program, matrix, start, smaller(piece, bytes - start), unpack);
}
