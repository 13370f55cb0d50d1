// The pyramid filters. Sums of 16-bit samples stay below 2^24, so floats hold them exactly.
//
// ROWS                   output rows that a work-item makes
// IN_FLOAT, OUT_FLOAT    whether samples are floats
// PYRAMID_UP, PYRAMID_DOWN or PYRAMID_SAMPLE chooses the kernel

#define EACH_IN_CHANNEL(c) UNROLLED (int c = 0; c < IN_CHANNELS; c++)

INLINE vfloat value_of(vint samples) { return IN_FLOAT ? as_vfloat(samples) : to_vfloat(samples); }

INLINE vint samples_of(vfloat sums, float scale) {
    return OUT_FLOAT ? as_vint(sums * scale) : rounded_product(sums, scale);
}

// For indices up to two outside 0..count. Those further out give some index within it.
INLINE int mirrored(int i, int count) {
    i = MAX(i, -i);
    i = min(i, 2 * count - 2 - i);
    return min(MAX(i, -i), count - 1);
}

#ifdef PYRAMID_UP
// COMBINE(p)   if defined, the result is gains.x * base + gains.y * Up, through these steps.
//              `base` comes as the source's second plane. It has the output's size, and may be the output.

// Row y, doubled in width and multiplied by 8.
INLINE floats up_across(const source *in, int x, int y) {
    y = y < 0 ? min(1, in->height - 1) : min(y, in->height - 1);
    ints row;
    floats sums;
    read_lanes(&row, in, ALL_CHANNELS, x / 2, y, 1, 0, 2);
    EACH_IN_CHANNEL(c) {
        const neighbours n =
            with_neighbours(row.c[c], in, c, y, 2, x / 2, in->width, min(1, in->width - 1));
        const vfloat at = value_of(n.at), after = value_of(n.after);
        sums.c[c] = LANE_INDEX % 2 == 0 ? multiply_add(at, (vfloat)6.0f, value_of(n.before) + after)
                                        : 4.0f * (at + after);
    }
    return sums;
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
        floats rows[ROWS / 2 + 2];
        UNROLLED (int i = 0; i < ROWS / 2 + 2; i++)
            rows[i] = up_across(&in, WITHIN(x, out.width), top / 2 - 1 + i);
        UNROLLED (int i = 0; i < ROWS; i++) {
            const floats *near = &rows[i / 2 + 1];
            const float scale = i % 2 ? 1.0f / 16 : 1.0f / 64;
            floats sums = {{0}};
            EACH_IN_CHANNEL(c)
                sums.c[c] = i % 2 ? near[0].c[c] + near[1].c[c]
                                  : multiply_add(near[0].c[c], (vfloat)6.0f, near[-1].c[c] + near[1].c[c]);
#ifdef COMBINE
            const source base = {{in.plane[1]}, {in.stride[1]}, out.width, out.height};
            if (x < out.width && top + i < out.bottom) {
                const floats own = from_bits(read_pixels(&base, x, top + i));
                EACH_IN_CHANNEL(c)
                    sums.c[c] = gains.x * own.c[c] +
                                (gains.y != 0.0f ? sums.c[c] * (gains.y * scale) : (vfloat)0.0f);
            }
            const ints samples = COMBINE(to_bits(sums));
#else
            ints samples;
            EACH_IN_CHANNEL(c) samples.c[c] = samples_of(sums.c[c], scale);
#endif
            write_pixels(&out, &samples, x, top + i);
        }
    }
}
#endif

#ifdef PYRAMID_DOWN
// DECIMATE     2 keeps the blur at even samples, 1 at all

INLINE vfloat five_taps(vfloat a, vfloat b, vfloat c, vfloat d, vfloat e) {
    return multiply_add(c, (vfloat)6.0f, multiply_add(b + d, (vfloat)4.0f, a + e));
}

// Row y, blurred at the output's columns from x on and multiplied by 16.
INLINE floats blur_across(const source *in, int x, int y) {
    y = mirrored(y, in->height);
    const int first = x * DECIMATE, end = min(first + LANES * DECIMATE, in->width);
    ints phases[DECIMATE];
    floats sums;
    UNROLLED (int i = 0; i < DECIMATE; i++)
        read_lanes(&phases[i], in, ALL_CHANNELS, first, y, DECIMATE, i, 1);
    EACH_IN_CHANNEL(c) {
#define OUTSIDE(i) value_of((vint)read_sample(in, c, mirrored(i, in->width), y))
        const vfloat left[2] = {OUTSIDE(first - 2), OUTSIDE(first - 1)};
        const vfloat right[2] = {OUTSIDE(end), OUTSIDE(end + 1)};
        // Columns are counted from `first`. Those from `end` on take the two samples there.
#define FILLED(v, column) ((column) < end - first ? (v) : (column) == end - first ? right[0] : right[1])
        const vint columns = LANE_INDEX * DECIMATE;
        vfloat at = value_of(phases[0].c[c]), odd = value_of(phases[DECIMATE - 1].c[c]);
        vfloat after = LANE_INDEX == 0 ? right[0] : right[1];
        if (end - first < LANES * DECIMATE) {
            at = FILLED(at, columns);
            odd = FILLED(odd, columns + 1);
            after = right[1];
        }
#if DECIMATE == 2
        sums.c[c] = five_taps(slide_floats(left[0], at, at, -1), slide_floats(left[1], odd, odd, -1),
                              at, odd, slide_floats(at, at, after, 1));
#else
        const vfloat before = LANE_INDEX == LANES - 1 ? left[1] : left[0];
#define TAP(by) slide_floats(before, at, after, by)
        sums.c[c] = five_taps(TAP(-2), TAP(-1), at, TAP(1), TAP(2));
#endif
    }
    return sums;
}

KERNEL pyramid_down(SOURCE_PARAMETERS, TARGET_PARAMETERS) {
    const source in = SOURCE;
    DECLARE_TARGET(out);
    const int top = out.top + get_global_id(1) * ROWS;
    FOR_EACH_VECTOR(x, out.width) {
        floats rows[(ROWS - 1) * DECIMATE + 5];
        UNROLLED (int i = 0; i < (ROWS - 1) * DECIMATE + 5; i++)
            rows[i] = blur_across(&in, WITHIN(x, out.width), top * DECIMATE - 2 + i);
        UNROLLED (int i = 0; i < ROWS; i++) {
            const floats *r = &rows[i * DECIMATE];
            ints samples;
            EACH_IN_CHANNEL(c)
                samples.c[c] = samples_of(
                    five_taps(r[0].c[c], r[1].c[c], r[2].c[c], r[3].c[c], r[4].c[c]), 1.0f / 256);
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
