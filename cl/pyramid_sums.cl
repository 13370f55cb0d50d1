// The sums of the pyramid filters. Integers are summed exactly and rounded once.
//
// The host defines:
//   ROWS                   the output rows that a work-item makes
//   IN_FLOAT, OUT_FLOAT    whether samples are floats
//   LANE_CONTENTS          what one lane of a sum holds, which is one of the four below
//   SHORT_SUMS             1 if a lane has 16 bits, which a CPU adds twice as fast. Only 8-bit samples allow that.

// One channel of one pixel.
#define ONE_SAMPLE 0
// Sums of 8-bit samples fit 16 bits, so a lane holds channel s in its low half and channel s + SUMS in its high half.
#define TWO_CHANNELS 1
// Likewise an even pixel and the odd one after it. The lanes of both pixels hold the pair.
#define TWO_PIXELS 2
// One sample, in the order of the row's memory. Only the finished sum is taken apart into channels.
#define INTERLEAVED 3

// The number of sums that hold all of a pixel's channels.
enum { SUMS = LANE_CONTENTS == TWO_CHANNELS ? (IN_CHANNELS + 1) / 2 : IN_CHANNELS };

// WEIGH is v * weight + rest, for a SUM or a vector of them.
#if IN_FLOAT
#define SUM float
#define WEIGH(type, v, weight, rest) multiply_add(v, (type)(weight), rest)
#else
#if SHORT_SUMS
#define SUM ushort
#else
#define SUM uint
#endif
#define WEIGH(type, v, weight, rest) ((v) * (type)(weight) + (rest))
#endif
typedef WIDE(SUM) vsum;

// These go between sums and the 32-bit lanes of the reader and the writer, which hold a float's bits.
#if SHORT_SUMS
#define as_sum convert_ushort
#define sum_bits to_vint
#else
#define as_sum JOIN(as_, SUM)
#define sum_bits as_vint
#endif
#define as_vsum WIDE(as_sum)

// The filter 1 4 6 4 1.
INLINE vsum five_taps(const vsum *v) { return WEIGH(vsum, v[2], 6, WEIGH(vsum, v[1] + v[3], 4, v[0] + v[4])); }

INLINE bool holds_two_channels(int s) { return s + SUMS < IN_CHANNELS; }

// What these pixels add to sum s.
INLINE vsum terms_of(const ints *pixels, int s) {
    const vuint low = as_vuint(pixels->c[s]);
    return as_vsum(holds_two_channels(s) ? low | as_vuint(pixels->c[(s + SUMS) % 4]) << 16 : low);
}

// What the pixel at x, y adds to sum s.
INLINE SUM term_at(const source *in, int s, int x, int y) {
    const uint low = read_sample(in, s, x, y);
    return as_sum(holds_two_channels(s) ? low | (uint)read_sample(in, (s + SUMS) % 4, x, y) << 16 : low);
}

INLINE vsum slide_sums(vsum before, vsum v, vsum after, int by) {
    return as_vsum(slide(sum_bits(before), sum_bits(v), sum_bits(after), by));
}

// Divides the sums by 2^shift, and takes them apart into channels. Integers round ties to even.
INLINE ints samples_of(const vsum *sums, int shift) {
    ints samples = {{0}};
    UNROLL for (int c = 0; c < IN_CHANNELS; c++) {
        const vsum sum = sums[c % SUMS];
#if IN_FLOAT || OUT_FLOAT
        samples.c[c] = as_vint(to_vfloat(sum) * (1.0f / (1 << shift)));
#else
        const SUM one_each = LANE_CONTENTS == TWO_CHANNELS || LANE_CONTENTS == TWO_PIXELS ? 0x10001 : 1;
        const vsum rounded = sum + (SUM)(one_each * ones(shift - 1)) + (sum >> shift & one_each);
        const vuint half_word = LANE_CONTENTS == TWO_PIXELS ? as_vuint(lane_numbers() % 2) : (vuint)(c / SUMS);
        samples.c[c] = as_vint(as_vuint(sum_bits(rounded)) >> (shift + 16 * half_word) & ones(IN_BITS(0)));
#endif
    }
    return samples;
}
