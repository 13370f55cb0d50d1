// How a GPU stores a stretch of a row: in 32-bit words, up to four at a time.
//
// A GPU stores fastest when neighbouring work-items write neighbouring bytes in the same instruction. That is so by
// itself when a work-item's bytes fit one store. Wider ones, such as the 48 bytes of 16 RGB pixels, are staged: each
// row of the work-group lays its bytes end to end in local memory, and then copies that line out in even pieces.

#define OUT_CELL uint

// The most that is stored at once is a vector of pixels with four channels of 64 bits, in an integral image.
enum { MOST_CELLS_STORED = 8 * LANES };
typedef union {
    uint cell[MOST_CELLS_STORED];
    uint2 by2[MOST_CELLS_STORED / 2];
    uint4 by4[MOST_CELLS_STORED / 4];
} units_to_store;

// In these three, the row has `room` bytes left from `to` on. Its last word is filled up with zeros.
INLINE void store_word(global uchar *to, uint word, int room) {
    if (room > 0) *(global uint *)to = room >= 4 ? word : word & ones(8 * room);
}

INLINE void store_2_words(global uchar *to, uint2 words, int room) {
    if (room >= 8) {
        *(global uint2 *)to = words;
    } else {
        store_word(to, words.s0, room);
        store_word(to + 4, words.s1, room - 4);
    }
}

INLINE void store_4_words(global uchar *to, uint4 words, int room) {
    if (room >= 16) {
        *(global uint4 *)to = words;
    } else if (room > 0) {
        store_2_words(to, words.lo, room);
        store_2_words(to + 8, words.hi, room - 8);
    }
}

INLINE void stage(local uchar *to, const units_to_store *from, int bytes) {
    if (bytes % 16 == 0) {
        UNROLL for (int i = 0; i < bytes / 16; i++) ((local uint4 *)to)[i] = from->by4[i];
    } else if (bytes % 8 == 0) {
        UNROLL for (int i = 0; i < bytes / 8; i++) ((local uint2 *)to)[i] = from->by2[i];
    } else {
        UNROLL for (int i = 0; i < bytes / 4; i++) ((local uint *)to)[i] = from->cell[i];
    }
}

INLINE void store_staged(global uchar *to, const units_to_store *from, int bytes, int room, local uchar *staging) {
    const int item = get_local_id(0), line_bytes = GROUP_X * bytes;
    local uchar *line = staging + get_local_id(1) * line_bytes;
    // The first barrier lets the group finish with what the local memory held before.
    barrier(CLK_LOCAL_MEM_FENCE);
    stage(line + item * bytes, from, bytes);
    barrier(CLK_LOCAL_MEM_FENCE);
    // In each round, the row's work-items copy GROUP_X consecutive pieces of OUT_ALIGN bytes.
    UNROLL for (int round = 0; round < (STAGED_BYTES + OUT_ALIGN - 1) / OUT_ALIGN; round++) {
        const int in_line = (round * GROUP_X + item) * OUT_ALIGN;
        const bool is_full_round = (round + 1) * OUT_ALIGN <= bytes;
        if (!is_full_round && in_line >= line_bytes) continue;
        // `to` and `room` are those of this work-item's own bytes, so the piece is addressed relative to them.
        const int ahead = in_line - item * bytes;
        if (OUT_ALIGN == 16) store_4_words(to + ahead, *(local uint4 *)(line + in_line), room - ahead);
        else store_word(to + ahead, *(local uint *)(line + in_line), room - ahead);
    }
}

// Stores `bytes` bytes, which is a constant and a multiple of 4. The row has `room` bytes left. That is 0
// or negative for a work-item beyond its end. The whole work-group must call this together.
// `with_writer` in src/ops/pixel_kernel.rs makes STAGED_BYTES 0 only if one of the first three cases always applies.
INLINE void store_bytes(global uchar *to, const units_to_store *from, int bytes, int room, local uchar *staging) {
    if (bytes == 4) store_word(to, from->cell[0], room);
    else if (bytes == 8 && OUT_ALIGN == 16) store_2_words(to, from->by2[0], room);
    else if (bytes == 16 && OUT_ALIGN == 16) store_4_words(to, from->by4[0], room);
#if STAGED_BYTES
    else store_staged(to, from, bytes, room, staging);
#endif
}
