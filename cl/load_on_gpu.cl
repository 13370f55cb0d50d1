// How a GPU loads a stretch of a row: in 32-bit words, which is all that its registers hold, and up to four at a time.

#define IN_CELL uint

// The most that is loaded at once is two vectors of pixels with four float channels.
enum { MOST_WORDS_LOADED = 8 * LANES };
typedef union {
    uint word[MOST_WORDS_LOADED];
    uint2 by2[MOST_WORDS_LOADED / 2];
    uint4 by4[MOST_WORDS_LOADED / 4];
} loaded_units;

// Loads `bytes` bytes, which is a constant: 1, 2 or a multiple of 4. The row has `available` bytes left.
// An aligned load may run past the row, since buffers have `SLACK` bytes more than their size: src/device/buffer.rs.
INLINE void load_bytes(loaded_units *to, global const uchar *from, int bytes, int available) {
    if (IN_ALIGN == 16 && bytes % 16 == 0) {
        UNROLL for (int i = 0; i < bytes / 16; i++) to->by4[i] = ((global const uint4 *)from)[i];
    } else if (IN_ALIGN == 16 && bytes % 8 == 0) {
        UNROLL for (int i = 0; i < bytes / 8; i++) to->by2[i] = ((global const uint2 *)from)[i];
    } else if (IN_ALIGN >= 4 && bytes % 4 == 0) {
        UNROLL for (int i = 0; i < bytes / 4; i++) to->word[i] = ((global const uint *)from)[i];
    } else if (IN_ALIGN >= 4 && bytes == 2) {
        to->word[0] = *(global const ushort *)from;
    } else {
        UNROLL for (int i = 0; i < bytes; i++) {
            const uint byte = IN_ALIGN > 1 || i < available ? from[i] : 0;
            to->word[i / 4] = i % 4 == 0 ? byte : to->word[i / 4] | byte << 8 * (i % 4);
        }
    }
}

INLINE IN_CELL unit_at(const loaded_units *loaded, int i) {
    const int per_word = 4 / IN_UNIT_BYTES, bits = 8 * IN_UNIT_BYTES;
    return loaded->word[i / per_word] >> i % per_word * bits & ones(bits);
}
