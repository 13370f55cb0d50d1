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

KERNEL pyramid_sample(FRAME_PARAMETERS) {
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
