// Resizes a blurred pyramid level, held as floats, by bilinear interpolation. Positions are exact fractions: output
// pixel i of n lies at input pixel ((2 i + 1) * m - n) / (2 n) of m.

typedef WIDE(long) vlong;
#define to_vlong WIDE(convert_long)

// Divides, and rounds ties to even. A float gives the result or 1 less, and the remainder tells which.
INLINE vint divide_exactly(vlong dividend, long divisor) {
    const vlong guess = to_vlong(to_vint(to_vfloat(dividend) * (1.0f / divisor)));
    const vlong twice_rest = 2 * (dividend - guess * divisor);
    return to_vint(twice_rest + (guess & 1) > divisor ? guess + 1 : guess);
}

// Channel c of row y, at the column in each lane.
INLINE vfloat gather(const source *in, int c, vint columns, int y) {
    int_lanes samples;
    UNROLL for (int i = 0; i < LANES; i++) samples.lane[i] = read_sample(in, c, lane_of(columns, i), y);
    return as_vfloat(samples.all);
}

// A blurred integer sample is a whole number of 256ths.
INLINE vlong in_256ths(vfloat sample) { return to_vlong(to_vint(256.0f * sample)); }

KERNEL pyramid_sample(SOURCE_PARAMETERS, global uchar *out_buffer, frame_pair frames) {
    local uint4 staging[STAGING_SIZE];
    const source in = source_in((source_buffers){{SOURCE_ARGUMENTS}}, frames.in);
    const target out = target_in(out_buffer, frames.out, frames.rows, staging);
    // The output row lies `down` / `whole_down` of the way from input row `above` to the next. Columns are alike.
    const int y = out.rows.first + get_global_id(1);
    const uint whole_down = 2 * out.height, whole_across = 2 * out.width;
    const uint row_position = (2 * min(y, out.height - 1) + 1) * (uint)in.height - out.height;
    const uint above = row_position / whole_down, down = row_position - above * whole_down;
    const int rows[2] = {above, min((int)above + 1, in.height - 1)};
    const range columns = own_columns(out.width);
    for (int x = columns.first; x < columns.end; x += LANES) {
        const vuint own = as_vuint(min(x + lane_numbers(), (vint)(out.width - 1)));
        const vuint position = (2 * own + 1) * (uint)in.width - (uint)out.width;
        const vuint left = position / whole_across, across = position - left * whole_across;
        const vint sides[2] = {as_vint(left), min(as_vint(left) + 1, (vint)(in.width - 1))};
        ints samples;
        UNROLL for (int c = 0; c < IN_CHANNELS; c++) {
            vfloat corner[4];
            UNROLL for (int k = 0; k < 4; k++) corner[k] = gather(&in, c, sides[k % 2], rows[k / 2]);
#if OUT_FLOAT
            const vfloat right = to_vfloat(across) / (float)whole_across;
            const float low = (float)down / whole_down;
            samples.c[c] = as_vint((1.0f - low) * ((1.0f - right) * corner[0] + right * corner[1]) +
                                   low * ((1.0f - right) * corner[2] + right * corner[3]));
#else
            const vlong right_weight = to_vlong(across), left_weight = (long)whole_across - right_weight;
            const vlong upper = left_weight * in_256ths(corner[0]) + right_weight * in_256ths(corner[1]);
            const vlong lower = left_weight * in_256ths(corner[2]) + right_weight * in_256ths(corner[3]);
            samples.c[c] = divide_exactly((long)(whole_down - down) * upper + (long)down * lower,
                                          256L * whole_across * whole_down);
#endif
        }
        write_pixels(&out, &samples, x, y);
    }
}
