// The reader for tiled formats, palettes, and samples that straddle bytes. A GPU fetches each sample on its own.
// Sample i of channel c is number IN_OFFSET(c) + i * IN_STEP(c) among the samples of its plane's row.
//
// The host defines:
//   IN_PACKING              how those samples lie in the row's bytes
//   IN_TILE_WIDTH           the bytes in a row of a tile, or 0 without tiles. A tiled plane's stride holds the number of
//                           tiles across in its low 16 bits, and the number down in its high ones.
//   IN_TILE_HEIGHT(plane)
//   IN_ZIGZAG               1 for the order of tiles in NV12_64Z32

// Where byte x of a plane's row y lies.
INLINE global const uchar *address_of(const source *in, int plane, uint x, uint y) {
#if IN_TILE_WIDTH
    const uint across = in->stride[plane] & 0xffff, down = (uint)in->stride[plane] >> 16;
    const uint column = x / IN_TILE_WIDTH, row = y / IN_TILE_HEIGHT(plane);
    uint tile = row * across + column;
    // Two rows of tiles are stored together, in squares of four that alternate between a Z and a flipped one.
    if (IN_ZIGZAG && (row | 1) < down)
        tile = (row & ~1u) * across + column / 2 * 4 + ((row ^ column / 2) & 1) * 2 + column % 2;
    const long tile_row = (long)tile * IN_TILE_HEIGHT(plane) + y % IN_TILE_HEIGHT(plane);
    return in->plane[plane] + (tile_row * IN_TILE_WIDTH + x % IN_TILE_WIDTH);
#else
    return in_row(in, plane, y) + x;
#endif
}

INLINE uint byte_at(const source *in, int plane, uint x, uint y) { return *address_of(in, plane, x, y); }

// The address need not be aligned.
INLINE uint word_from(global const uchar *address) {
    typedef struct __attribute__((packed)) { uint bits; } unaligned;
    return ((global const unaligned *)address)->bits;
}

// The number of channel c's sample i within its row. IYU1 has a chroma sample after every second luma sample.
// This macro and the next serve for single numbers and for vectors of them.
#define NUMBER_OF(c, i) (IN_OFFSET(c) + (i) * IN_STEP(c) + (i) / 2 * (IN_PACKING == LUMA_IN_PAIRS && (c) == 0))
// Where a row's n-th sample starts.
#define FIRST_BIT(n) (IN_PACKING == THREE_IN_A_WORD ? (n) / 3 * 32 + (n) % 3 * 10 : (n) * IN_BITS(0))

INLINE int read_sample(const source *in, int c, int i, int y) {
    // An entry of the palette is one word, with alpha highest and blue lowest.
    if (IN_PACKING == PALETTE) {
        global const uchar *entry = in->plane[1] + 4 * byte_at(in, 0, i, y);
        return ON_CPU ? word_from(entry) >> 8 * PICK(c, 2, 1, 0, 3) & 255 : entry[PICK(c, 2, 1, 0, 3)];
    }
    uint n = NUMBER_OF(c, i);
    if (IN_BITS(c) == 8) return byte_at(in, IN_PLANE(c), n, y);
    // At some odd widths, GStreamer's rows have no room for the last chroma sample, so the one before is repeated.
    if (is_chroma(c) && FIRST_BIT(n) + 10 > 8 * in->chroma_bytes) n -= IN_STEP(c);
    const uint byte = FIRST_BIT(n) / 8, bit = FIRST_BIT(n) % 8;
    const uint first = byte_at(in, IN_PLANE(c), byte, y), second = byte_at(in, IN_PLANE(c), byte + 1, y);
    return (IN_PACKING == HIGH_BITS_FIRST ? (first << 8 | second) >> (6 - bit) : (second << 8 | first) >> bit) & 1023;
}

// Word `first + i` of a plane's row y, where `first` is the word at which a vector of pixels starts.
INLINE uint word_at(const source *in, int plane, uint first, int i, uint y) {
    // So many words are known to lie side by side in a tile, which lets the compiler load them together.
    const int together = IN_TILE_WIDTH % 16 == 0 && IN_BITS(0) == 8 ? 4 : 1;
    if (IN_TILE_WIDTH % 4 == 0)
        return word_from(address_of(in, plane, 4 * (first + i - i % together), y) + 4 * (i % together));
    uint word = 0;
    UNROLL for (int byte = 0; byte < 4; byte++) word |= byte_at(in, plane, 4 * (first + i) + byte, y) << 8 * byte;
    return word;
}

// The number of the first sample in the macropixel at pixel x, in the row of channel c's plane.
INLINE uint first_of_macropixel(int c, uint x) {
    const int lead = IN_LEAD(IN_PLANE(c));
    return x / in_pixels_per_sample(lead) * IN_STEP(lead);
}

// Takes the words as one long row of bits, lowest first. Each lane gets 32 of them, from its own `first` on. That has to
// be a constant, since only then does a CPU shuffle quickly.
INLINE vuint bits_from(vuint words, vuint first) {
    // With `|` the compiler would make a funnel shift of this, which Oclgrind lacks.
    return (shuffle(words, first / 32) >> first % 32) + (shuffle(words, first / 32 + 1) << 1 << (31 - first % 32));
}

// Loads the words from `first_word` on, and takes each lane's sample out of them. The first word has `skipped` samples
// before the vector's own. That number is a constant.
INLINE vint read_from_words(const source *in, int c, uint first_word, int skipped, int y, sampling pattern) {
    int_lanes loaded = {(vint)0}, first_bits;
    UNROLL for (int i = 0; i < LANES; i++)
        first_bits.lane[i] = FIRST_BIT(skipped + NUMBER_OF(c, pixel_in_lane(pattern, i) / in_pixels_per_sample(c)));
    UNROLL for (int i = 0; i < LANES; i++)
        if (32 * i < first_bits.lane[LANES - 1] + IN_BITS(c)) loaded.lane[i] = word_at(in, IN_PLANE(c), first_word, i, y);
    const vuint words = as_vuint(loaded.all), bit = as_vuint(first_bits.all);
    if (IN_PACKING != HIGH_BITS_FIRST) return as_vint(bits_from(words, bit) & ones(IN_BITS(c)));
    return as_vint(SWAP_TWO_BYTES(bits_from(words, bit / 8 * 8) & 0xffff) >> (6 - bit % 8) & 1023);
}

// Whether read_from_words() serves: the vector's samples must fit LANES words, which must all lie within the row.
INLINE bool lies_in_few_words(const source *in, int c, int x, sampling pattern) {
    const int pixels = pixel_in_lane(pattern, LANES - 1) + 1;
    return ON_CPU && IN_PACKING != PALETTE && FIRST_BIT(first_of_macropixel(c, pixels + 3) + 2) <= 32 * LANES &&
           x % LANES == 0 && x + pixels + LANES <= in->width;
}

INLINE int read_lane(const source *in, int c, int x, int y, sampling pattern, int i) {
    return read_sample(in, c, (uint)min(x + pixel_in_lane(pattern, i), in->width - 1) / in_pixels_per_sample(c), y);
}

INLINE void read_lanes(ints *to, const source *in, int channels, int x, int y, sampling pattern) {
    UNROLL for (int c = 0; c < IN_CHANNELS; c++) {
        if (!has_channel(channels, c)) continue;
        int_lanes samples;
        if (lies_in_few_words(in, c, x, pattern)) {
            // In the other packings, LANES pixels come to whole words.
            const uint first = first_of_macropixel(c, x), phases = IN_PACKING == THREE_IN_A_WORD ? 3 : 1;
            UNROLL for (int skipped = 0; skipped < phases; skipped++)
                if (first % phases == skipped)
                    samples.all = read_from_words(in, c, FIRST_BIT(first) / 32, skipped, y, pattern);
        } else if (ON_CPU && IN_PACKING != PALETTE) {
            // Few vectors come here, and unrolling would slow the others down.
            int_lanes in_memory;
            NO_UNROLL for (int i = 0; i < LANES; i++) in_memory.lane[i] = read_lane(in, c, x, y, pattern, i);
            samples = in_memory;
        } else {
            UNROLL for (int i = 0; i < LANES; i++) samples.lane[i] = read_lane(in, c, x, y, pattern, i);
        }
        to->c[c] = samples.all;
    }
}
