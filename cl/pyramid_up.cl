// Doubles a picture, or adds its double to another.
//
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
#if PACKING == TWO_PIXELS
        sums[s] = before + at * 0x40006 + after * 0x40001;
#else
        sums[s] = LANE_INDEX % 2 == 0 ? WEIGH(vsum, at, 6, before + after) : 4 * (at + after);
#endif
    }
}

KERNEL pyramid_up(FRAME_PARAMETERS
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
