// The reader for samples that do not lie at even steps in plain rows. It fetches each on its own.
// A row is a sequence of slots, and sample i of channel c is slot IN_OFFSET + i * IN_STEP.
//
// IN_PACKING                 how slots lie in a row's bytes
// IN_TILE_WIDTH              0, or the bytes in a tile's row. A stride then holds the tiles across and down.
// IN_TILE_HEIGHT(plane), IN_ZIGZAG

INLINE uint byte_at(const source *in, int plane, uint x, uint y) {
#if IN_TILE_WIDTH
    const uint across = in->stride[plane] & 0xffff, down = (uint)in->stride[plane] >> 16;
    const uint column = x / IN_TILE_WIDTH, row = y / IN_TILE_HEIGHT(plane);
    uint tile = row * across + column;
    // Two rows of tiles are stored together, in squares that alternate between a Z and a flipped one.
    if (IN_ZIGZAG && (row | 1) < down)
        tile = (row & ~1u) * across + column / 2 * 4 + ((row ^ column / 2) & 1) * 2 + column % 2;
    return in->plane[plane][((long)tile * IN_TILE_HEIGHT(plane) + y % IN_TILE_HEIGHT(plane)) * IN_TILE_WIDTH + x % IN_TILE_WIDTH];
#else
    return in_row(in, plane, y)[x];
#endif
}

INLINE uint first_bit(uint slot) { return IN_PACKING == THREE_IN_A_WORD ? slot / 3 * 32 + slot % 3 * 10 : slot * 10; }

INLINE int read_sample(const source *in, int c, int i, int y) {
    // An entry is one word, with alpha highest and blue lowest.
    if (IN_PACKING == PALETTE) return in->plane[1][4 * byte_at(in, 0, i, y) + PICK(c, 2, 1, 0, 3)];
    uint slot = IN_OFFSET(c) + i * IN_STEP(c);
    if (IN_BITS(c) == 8) return byte_at(in, IN_PLANE(c), slot + (IN_PACKING == LUMA_IN_PAIRS && c == 0 ? i / 2 : 0), y);
    // At some odd widths, GStreamer's rows have no room for the last chroma sample.
    if (IS_CHROMA(c) && first_bit(slot) + 10 > 8 * in->chroma_bytes) slot -= IN_STEP(c);
    const uint bit = first_bit(slot), first = byte_at(in, IN_PLANE(c), bit / 8, y), second = byte_at(in, IN_PLANE(c), bit / 8 + 1, y);
    return (IN_PACKING == HIGH_BITS_FIRST ? (first << 8 | second) >> (6 - bit % 8) : (second << 8 | first) >> bit % 8) & 1023;
}

INLINE void read_lanes(ints *to, const source *in, int channels, int x, int y, int times, int plus, int over) {
#define GATHERED(i) read_sample(in, c, (uint)min(x + ((i) * times + plus) / over, in->width - 1) / IN_SUB(c), y)
    UNROLLED (int c = 0; c < IN_CHANNELS; c++)
        if (channels >> c & 1) to->c[c] = LANEWISE(int, GATHERED);
}
