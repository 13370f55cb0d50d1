// The sums of the pyramid filters. Integers are summed exactly and rounded once.
//
// ROWS                   output rows that a work-item makes
// IN_FLOAT, OUT_FLOAT    whether samples are floats
// PACKING                what one lane of a sum holds. `packing` in src/ops/pyramid_filter.rs says why.

// One channel of one pixel.
#define APART 0
// Channel s in the low 16 bits, and channel s + SUMS in the high ones.
#define TWO_CHANNELS 1
// An even pixel in the low 16 bits, and the odd one after it in the high ones. Both their lanes hold the pair.
#define TWO_PIXELS 2
// One sample, in the order of the row's memory. Only the finished sum is taken apart into channels.
#define INTERLEAVED 3

#define EACH_IN_CHANNEL(c) UNROLLED (int c = 0; c < IN_CHANNELS; c++)
#define SUMS (PACKING == TWO_CHANNELS ? (IN_CHANNELS + 1) / 2 : IN_CHANNELS)
#define EACH_SUM(s) UNROLLED (int s = 0; s < SUMS; s++)
#define PAIR(SAMPLE, s) (s + SUMS < IN_CHANNELS ? SAMPLE(s) | SAMPLE((s + SUMS) % 4) << 16 : SAMPLE(s))

#if IN_FLOAT
#define SUM float
#define WEIGH(type, v, weight, rest) multiply_add(v, (type)(weight), rest)
#else
#define SUM uint
#define WEIGH(type, v, weight, rest) ((v) * (weight) + (rest))
#endif
typedef WIDE(SUM) vsum;
#define as_sum JOIN(as_, SUM)
#define as_vsum WIDE(as_sum)

INLINE vsum terms_of(const ints *pixels, int s) {
#define IN_LANES(channel) as_vuint(pixels->c[channel])
    return as_vsum(PAIR(IN_LANES, s));
}

INLINE SUM term_at(const source *in, int s, int x, int y) {
#define AT_PIXEL(channel) as_uint(read_sample(in, channel, x, y))
    return as_sum(PAIR(AT_PIXEL, s));
}

INLINE vsum slide_sums(vsum before, vsum v, vsum after, int by) {
    return as_vsum(slide(as_vint(before), as_vint(v), as_vint(after), by));
}

// Divides by 2^shift. Integers round ties to even.
INLINE ints samples_of(const vsum *sums, int shift) {
    ints samples = {{0}};
    EACH_IN_CHANNEL(c) {
        const vsum sum = sums[c % SUMS];
#if IN_FLOAT || OUT_FLOAT
        samples.c[c] = as_vint(to_vfloat(sum) * (1.0f / (1 << shift)));
#else
        const uint ones = PACKING == TWO_CHANNELS || PACKING == TWO_PIXELS ? 0x10001 : 1;
        const vuint rounded = sum + ones * ONES(shift - 1) + (sum >> shift & ones);
        const vuint half_word = PACKING == TWO_PIXELS ? as_vuint(LANE_INDEX % 2) : (vuint)(c / SUMS);
        samples.c[c] = as_vint(rounded >> (shift + 16 * half_word) & ONES(IN_BITS(0)));
#endif
    }
    return samples;
}
