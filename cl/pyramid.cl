// The pyramid filters. Integers are summed exactly and rounded once.
//
// ROWS                   output rows that a work-item makes
// IN_FLOAT, OUT_FLOAT    whether samples are floats
// PYRAMID_UP, PYRAMID_DOWN or PYRAMID_SAMPLE chooses the kernel

#define EACH_IN_CHANNEL(c) UNROLLED (int c = 0; c < IN_CHANNELS; c++)

// Shuffles are slow on a CPU, so Down sums its rows with their channels still interleaved, and takes
// only the sum apart.
#ifdef PYRAMID_DOWN
#define INTERLEAVED_SUMS                                                                           \
    (ON_CPU && IN_PLANES == 1 && IN_CHANNELS > 1 && IN_STEP(0) == IN_CHANNELS &&                   \
     IN_BITS(0) == 8 * IN_UNIT_BYTES)
#else
#define INTERLEAVED_SUMS 0
#endif
// Sums of bytes fit 16 bits, so two channels share a word: s below, and s + SUMS above.
#define PAIRED (IN_BITS(0) == 8 && IN_CHANNELS > 1 && !OUT_FLOAT && !INTERLEAVED_SUMS)
// With one channel, Up pairs each even pixel with the odd one after it, and both lanes hold the pair.
#ifdef PYRAMID_UP
#define TWINNED (IN_BITS(0) == 8 && IN_CHANNELS == 1 && !OUT_FLOAT)
#else
#define TWINNED 0
#endif
#define SUMS (PAIRED ? (IN_CHANNELS + 1) / 2 : IN_CHANNELS)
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
        const uint ones = PAIRED || TWINNED ? 0x10001 : 1;
        const vuint rounded = sum + ones * ONES(shift - 1) + (sum >> shift & ones);
        const vuint half_word = TWINNED ? as_vuint(LANE_INDEX % 2) : (vuint)(c / SUMS);
        samples.c[c] = as_vint(rounded >> (shift + 16 * half_word) & ONES(IN_BITS(0)));
#endif
    }
    return samples;
}

#ifdef PYRAMID_UP
// COMBINE(p)   if defined, the result is gains.x * base + gains.y * Up, through these steps.
//              `base` comes as the source's second plane. It has the output's size, and may be
//              the output.

// Row y, doubled in width and multiplied by 8.
INLINE void up_across(vsum *sums, const source *in, int x, int y) {
    y = y < 0 ? min(1, in->height - 1) : min(y, in->height - 1);
    const int first = (uint)x / 2, last = in->width - 1;
    ints row = {{0}};
    read_lanes(&row, in, ALL_CHANNELS, first, y, 1, 0, 2);
    EACH_SUM(s) {
        const SUM left = term_at(in, s, first > 0 ? first - 1 : min(1, last), y);
        const SUM right = term_at(in, s, min(first + LANES / 2, last), y);
        const neighbours n = with_neighbours(as_int(left), as_vint(terms_of(&row, s)),
                                             as_int(right), 2, in->width - first);
        const vsum before = as_vsum(n.before), at = as_vsum(n.at), after = as_vsum(n.after);
#if TWINNED
        sums[s] = before + at * 0x40006 + after * 0x40001;
#else
        sums[s] = LANE_INDEX % 2 == 0 ? WEIGH(vsum, at, 6, before + after) : 4 * (at + after);
#endif
    }
}

KERNEL pyramid_up(SOURCE_PARAMETERS, TARGET_PARAMETERS
#ifdef COMBINE
                  , float2 gains
#endif
) {
    const source in = SOURCE;
    DECLARE_TARGET(out);
    const int top = out.top + get_global_id(1) * ROWS;
    FOR_EACH_VECTOR(x, out.width) {
        vsum rows[ROWS / 2 + 2][SUMS];
        UNROLLED (int i = 0; i < ROWS / 2 + 2; i++)
            up_across(rows[i], &in, WITHIN(x, out.width), top / 2 - 1 + i);
        UNROLLED (int i = 0; i < ROWS; i++) {
            const vsum *above = rows[i / 2], *near = rows[i / 2 + 1], *below = rows[i / 2 + 2];
            vsum sums[SUMS];
            EACH_SUM(s)
                sums[s] = i % 2 ? near[s] + below[s] : WEIGH(vsum, near[s], 6, above[s] + below[s]);
            ints samples = samples_of(sums, i % 2 ? 4 : 6);
#ifdef COMBINE
            const source base = {{in.plane[1]}, {in.stride[1]}, out.width, out.height};
            floats mixed = from_bits(samples);
            if (x < out.width && top + i < out.bottom) {
                const floats own = from_bits(read_pixels(&base, x, top + i));
                EACH_IN_CHANNEL(c)
                    mixed.c[c] = gains.x * own.c[c] +
                                 (gains.y != 0.0f ? gains.y * mixed.c[c] : (vfloat)0.0f);
            }
            samples = COMBINE(to_bits(mixed));
#endif
            write_pixels(&out, &samples, x, top + i);
        }
    }
}
#endif

#ifdef PYRAMID_DOWN
// DECIMATE     2 keeps the blur at even samples, 1 at all

#define INPUT_ROWS ((ROWS - 1) * DECIMATE + 5)
#define FIVE_TAPS(type, TAP)                                                                       \
    WEIGH(type, TAP(0), 6, WEIGH(type, TAP(-1) + TAP(1), 4, TAP(-2) + TAP(2)))

// For indices up to two outside 0..count. Those further out give some index within it.
INLINE int mirrored(int i, int count) {
    i = MAX(i, -i);
    i = min(i, 2 * count - 2 - i);
    return min(MAX(i, -i), count - 1);
}

// The columns under one output vector, even and odd ones apart, and two more on either side.
typedef struct { vsum phase[DECIMATE]; SUM outside[4]; } span;

INLINE void read_spans(span *spans, const source *in, int first, int end, int y) {
    y = mirrored(y, in->height);
#if INTERLEAVED_SUMS
    in_cells cells;
    load_cells(&cells, in, 0, first, y, LANES * DECIMATE);
    UNROLLED (int i = 0; i < SUMS * DECIMATE; i++)
        spans[i / DECIMATE].phase[i % DECIMATE] =
            as_vsum(SAMPLE_IN(WIDE(convert_uint)(cells.WIDE(by)[i]), 0));
#else
    UNROLLED (int i = 0; i < DECIMATE; i++) {
        ints pixels = {{0}};
        read_lanes(&pixels, in, ALL_CHANNELS, first, y, DECIMATE, i, 1);
        EACH_SUM(s) spans[s].phase[i] = terms_of(&pixels, s);
    }
#endif
    UNROLLED (int i = 0; i < 4; i++) {
        const int x = mirrored((i < 2 ? first : end) + i - 2, in->width);
        EACH_SUM(s) spans[s].outside[i] = term_at(in, s, x, y);
    }
}

INLINE span blur_down(span (*middle)[SUMS], int s) {
    span sum;
#define PHASE(row) middle[row][s].phase[i]
#define OUTSIDE(row) middle[row][s].outside[i]
    UNROLLED (int i = 0; i < DECIMATE; i++) sum.phase[i] = FIVE_TAPS(vsum, PHASE);
    UNROLLED (int i = 0; i < 4; i++) sum.outside[i] = FIVE_TAPS(SUM, OUTSIDE);
    return sum;
}

#if INTERLEAVED_SUMS
INLINE void take_apart(span *spans) {
    union { vsum vector[SUMS * DECIMATE]; SUM unit[SUMS * DECIMATE * LANES]; } row;
    UNROLLED (int i = 0; i < SUMS * DECIMATE; i++) row.vector[i] = spans[i / DECIMATE].phase[i % DECIMATE];
#define OF_CHANNEL(lane) row.unit[IN_OFFSET(s) + ((lane) * DECIMATE + i) * SUMS]
    EACH_SUM(s) UNROLLED (int i = 0; i < DECIMATE; i++) spans[s].phase[i] = LANEWISE(SUM, OF_CHANNEL);
}
#endif

// The row has `count` of the span's columns. The two outside on the right follow those.
INLINE vsum blur_across(span row, int count) {
    const SUM *left = row.outside, *right = row.outside + 2;
    vsum after = DECIMATE == 2 ? (vsum)right[0] : LANE_INDEX == 0 ? right[0] : right[1];
    if (count < LANES * DECIMATE) {
        UNROLLED (int i = 0; i < DECIMATE; i++) {
            const vint column = LANE_INDEX * DECIMATE + i;
            row.phase[i] = column < count ? row.phase[i] : column == count ? right[0] : right[1];
        }
        after = right[1];
    }
    const vsum at = row.phase[0];
#if DECIMATE == 2
#define ACROSS(by)                                                                                 \
    ((by) % 2 ? slide_sums(left[1], row.phase[1], after, ((by) - 1) / 2)                           \
              : slide_sums(left[0], at, after, (by) / 2))
#else
#define ACROSS(by) slide_sums(LANE_INDEX == LANES - 1 ? left[1] : left[0], at, after, by)
#endif
    return FIVE_TAPS(vsum, ACROSS);
}

KERNEL pyramid_down(SOURCE_PARAMETERS, TARGET_PARAMETERS) {
    const source in = SOURCE;
    DECLARE_TARGET(out);
    const int top = out.top + get_global_id(1) * ROWS;
    FOR_EACH_VECTOR(x, out.width) {
        const int first = WITHIN(x, out.width) * DECIMATE;
        const int end = min(first + LANES * DECIMATE, in.width);
        span rows[INPUT_ROWS][SUMS];
        UNROLLED (int i = 0; i < INPUT_ROWS; i++)
            read_spans(rows[i], &in, first, end, top * DECIMATE - 2 + i);
        UNROLLED (int i = 0; i < ROWS; i++) {
            span blurred[SUMS];
            EACH_SUM(s) blurred[s] = blur_down(&rows[i * DECIMATE + 2], s);
#if INTERLEAVED_SUMS
            take_apart(blurred);
#endif
            vsum sums[SUMS];
            EACH_SUM(s) sums[s] = blur_across(blurred[s], end - first);
            const ints samples = samples_of(sums, 8);
            write_pixels(&out, &samples, x, top + i);
        }
    }
}
#endif

#ifdef PYRAMID_SAMPLE
// Samples a blurred level, held as floats, between its pixels.

// Pixel i of `count` lies `past` / (2 * count) beyond pixel `near` of `count_before`.
#define DECLARE_POSITION(type, near, past, i, count, count_before)                                 \
    const type near##_scaled = (2 * (i) + 1) * (uint)(count_before) - (uint)(count);               \
    const type near = near##_scaled / (uint)(2 * (count)),                                         \
               past = near##_scaled - near * (uint)(2 * (count))

typedef WIDE(long) vlong;
#define to_vlong WIDE(convert_long)

// Rounds ties to even. The float's guess is the result or 1 less, and the remainder tells which.
INLINE vint divide_exactly(vlong dividend, long divisor) {
    const vlong guess = to_vlong(to_vint(to_vfloat(dividend) * (1.0f / divisor)));
    const vlong twice_rest = 2 * (dividend - guess * divisor);
    return to_vint(twice_rest + (guess & 1) > divisor ? guess + 1 : guess);
}

KERNEL pyramid_sample(SOURCE_PARAMETERS, TARGET_PARAMETERS) {
    const source in = SOURCE;
    DECLARE_TARGET(out);
    const int y = out.top + get_global_id(1);
    DECLARE_POSITION(uint, above, down, min(y, out.height - 1), out.height, in.height);
    const int rows[2] = {above, min((int)above + 1, in.height - 1)};
    FOR_EACH_VECTOR(x, out.width) {
        const vuint columns = as_vuint(MIN(x + LANE_INDEX, out.width - 1));
        DECLARE_POSITION(vuint, left, across, columns, out.width, in.width);
        const int_lanes sides[2] = {{as_vint(left)}, {MIN(as_vint(left) + 1, in.width - 1)}};
        ints samples;
        EACH_IN_CHANNEL(c) {
            vfloat corner[4];
#define CORNER(i) read_sample(&in, c, sides[k % 2].lane[i], rows[k / 2])
            UNROLLED (int k = 0; k < 4; k++) corner[k] = as_vfloat(LANEWISE(int, CORNER));
#if OUT_FLOAT
            const vfloat right = to_vfloat(across) / (2 * out.width);
            const float low = (float)down / (2 * out.height);
            samples.c[c] = as_vint((1.0f - low) * ((1.0f - right) * corner[0] + right * corner[1]) +
                                   low * ((1.0f - right) * corner[2] + right * corner[3]));
#else
            const vlong right = to_vlong(across), whole = 2 * out.width;
#define ACROSS(k) ((whole - right) * to_vlong(to_vint(256.0f * corner[k])) +                       \
                   right * to_vlong(to_vint(256.0f * corner[k + 1])))
            samples.c[c] = divide_exactly((long)(2 * out.height - down) * ACROSS(0) + (long)down * ACROSS(2),
                                          1024L * out.width * out.height);
#endif
        }
        write_pixels(&out, &samples, x, y);
    }
}
#endif
