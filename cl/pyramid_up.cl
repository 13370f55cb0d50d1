// Doubles a picture, or adds its double to another.
//
// The host may define:
//   COMBINE(pixels)   the result is then gains.x * base + gains.y * the doubled picture, through these colour steps.
//                     `base` is a second input of the output's size, and may be the output itself.

// Row y, doubled in width and multiplied by 8.
INLINE void up_across(vsum *sums, const source *in, int x, int y) {
    y = y < 0 ? min(1, in->height - 1) : min(y, in->height - 1);
    const int first = (uint)x / 2, last = in->width - 1;
    ints row = {{0}};
    read_lanes(&row, in, ALL_CHANNELS, first, y, (sampling){1, 0, 2});
    UNROLL for (int s = 0; s < SUMS; s++) {
        const SUM left = term_at(in, s, first > 0 ? first - 1 : min(1, last), y);
        const SUM right = term_at(in, s, min(first + LANES / 2, last), y);
        const neighbours n = with_neighbours(as_int(left), as_vint(terms_of(&row, s)),
                                             as_int(right), 2, in->width - first);
        const vsum before = as_vsum(n.before), at = as_vsum(n.at), after = as_vsum(n.after);
#if LANE_CONTENTS == TWO_PIXELS
        // The low half gets the even pixel's 1 6 1, and the high half the odd pixel's 4 4.
        sums[s] = before + at * 0x40006 + after * 0x40001;
#else
        sums[s] = lane_numbers() % 2 == 0 ? WEIGH(vsum, at, 6, before + after) : 4 * (at + after);
#endif
    }
}

KERNEL pyramid_up(SOURCE_PARAMETERS, global uchar *out_buffer, frame_pair frames
#ifdef COMBINE
                  , global const uchar *base_buffer, frame_layout base_layout, float2 gains
#endif
) {
    local uint4 staging[STAGING_SIZE];
    const source in = source_in((source_buffers){{SOURCE_ARGUMENTS}}, frames.in);
    const target out = target_in(out_buffer, frames.out, frames.rows, staging);
    const int top = out.rows.first + get_global_id(1) * ROWS;
    const range columns = own_columns(out.width);
    for (int x = columns.first; x < columns.end; x += LANES) {
        vsum rows[ROWS / 2 + 2][SUMS];
        UNROLL for (int i = 0; i < ROWS / 2 + 2; i++)
            up_across(rows[i], &in, readable_column(x, out.width), top / 2 - 1 + i);
        UNROLL for (int i = 0; i < ROWS; i++) {
            const vsum *above = rows[i / 2], *near = rows[i / 2 + 1], *below = rows[i / 2 + 2];
            vsum sums[SUMS];
            UNROLL for (int s = 0; s < SUMS; s++)
                sums[s] = i % 2 ? near[s] + below[s] : WEIGH(vsum, near[s], 6, above[s] + below[s]);
            ints samples = samples_of(sums, i % 2 ? 4 : 6);
#ifdef COMBINE
            const source base = {{base_buffer + base_layout.offset[0]}, {base_layout.stride[0]}, out.width, out.height};
            floats mixed = from_bits(samples), own = {{0}};
            if (x < out.width && top + i < out.rows.end) own = from_bits(read_pixels(&base, x, top + i));
            UNROLL for (int c = 0; c < IN_CHANNELS; c++)
                mixed.c[c] = gains.x * own.c[c] + (gains.y != 0.0f ? gains.y * mixed.c[c] : (vfloat)0.0f);
            samples = COMBINE(to_bits(mixed));
#endif
            write_pixels(&out, &samples, x, top + i);
        }
    }
}
