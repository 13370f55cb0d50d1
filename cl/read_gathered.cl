// The reader for tiled formats, palettes, and samples that straddle bytes. It fetches each sample on its own.
// Sample i of channel c is number IN_OFFSET(c) + i * IN_STEP(c) among the samples of its plane's row.
//
// The host defines:
//   IN_PACKING              how those samples lie in the row's bytes
//   IN_TILE_WIDTH           the bytes in a row of a tile, or 0 without tiles. A tiled plane's stride holds the number of
//                           tiles across in its low 16 bits, and the number down in its high ones.
//   IN_TILE_HEIGHT(plane)
//   IN_ZIGZAG               1 for the order of tiles in NV12_64Z32

// Byte x of a plane's row y.
INLINE uint byte_at(const source *in, int plane, uint x, uint y) {
#if IN_TILE_WIDTH
    const uint across = in->stride[plane] & 0xffff, down = (uint)in->stride[plane] >> 16;
    const uint column = x / IN_TILE_WIDTH, row = y / IN_TILE_HEIGHT(plane);
    uint tile = row * across + column;
    // Two rows of tiles are stored together, in squares of four that alternate between a Z and a flipped one.
    if (IN_ZIGZAG && (row | 1) < down)
        tile = (row & ~1u) * across + column / 2 * 4 + ((row ^ column / 2) & 1) * 2 + column % 2;
    const long tile_row = (long)tile * IN_TILE_HEIGHT(plane) + y % IN_TILE_HEIGHT(plane);
    return in->plane[plane][tile_row * IN_TILE_WIDTH + x % IN_TILE_WIDTH];
#else
    return in_row(in, plane, y)[x];
#endif
}

// Where a row's n-th sample of 10 bits starts.
INLINE uint first_bit(uint n) { return IN_PACKING == THREE_IN_A_WORD ? n / 3 * 32 + n % 3 * 10 : n * 10; }

INLINE int read_sample(const source *in, int c, int i, int y) {
    // An entry of the palette is one word, with alpha highest and blue lowest.
    if (IN_PACKING == PALETTE) return in->plane[1][4 * byte_at(in, 0, i, y) + PICK(c, 2, 1, 0, 3)];
    uint n = IN_OFFSET(c) + i * IN_STEP(c);
    // IYU1 has a chroma sample after every second luma sample.
    if (IN_BITS(c) == 8) return byte_at(in, IN_PLANE(c), n + (IN_PACKING == LUMA_IN_PAIRS && c == 0 ? i / 2 : 0), y);
    // At some odd widths, GStreamer's rows have no room for the last chroma sample, so the one before is repeated.
    if (is_chroma(c) && first_bit(n) + 10 > 8 * in->chroma_bytes) n -= IN_STEP(c);
    const uint byte = first_bit(n) / 8, bit = first_bit(n) % 8;
    const uint first = byte_at(in, IN_PLANE(c), byte, y), second = byte_at(in, IN_PLANE(c), byte + 1, y);
    return (IN_PACKING == HIGH_BITS_FIRST ? (first << 8 | second) >> (6 - bit) : (second << 8 | first) >> bit) & 1023;
}

INLINE void read_lanes(ints *to, const source *in, int channels, int x, int y, sampling pattern) {
    UNROLL for (int c = 0; c < IN_CHANNELS; c++) {
        if (!has_channel(channels, c)) continue;
        int_lanes samples;
        UNROLL for (int i = 0; i < LANES; i++) {
            const uint pixel = min(x + pixel_in_lane(pattern, i), in->width - 1);
            samples.lane[i] = read_sample(in, c, pixel / in_pixels_per_sample(c), y);
        }
        to->c[c] = samples.all;
    }
}
