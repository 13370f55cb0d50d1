// Any format to any other: read, run the steps, write.
//
// STEPS(p, at)               from `ints` as read to `ints` to write, or to `floats` for chroma_down.cl
// LUMA_UP_X, LUMA_UP_Y       defined when luma needs chroma through other filters than UP_X, UP_Y

#if OUT_SUB_X > 1
INLINE void convert_rows(floats *rows, const source *in, const live_values *live, int x, int top, int field,
                         int filter_x, int filter_y) {
    ints block[ROWS_ABOVE + BLOCK_ROWS];
    read_block(block, in, x, top, field, filter_x, filter_y);
    UNROLLED (int i = 0; i < ROWS_ABOVE + BLOCK_ROWS; i++) {
        const surroundings at = {live, x, (top + i - ROWS_ABOVE) * FIELDS + field};
        rows[i] = STEPS(block[i], &at);
    }
}

// The frame has `count` pixels from `x` on.
INLINE void convert_block(converted *to, const source *in, const live_values *live, int x, int count, int top,
                          int field) {
    floats rows[ROWS_ABOVE + BLOCK_ROWS];
    convert_rows(rows, in, live, x, top, field, UP_X, UP_Y);
    filter_chroma_down(to, rows, count);
#ifdef LUMA_UP_X
    convert_rows(rows, in, live, x, top, field, LUMA_UP_X, LUMA_UP_Y);
#endif
    keep_pixels(to, rows, count);
}
#endif

KERNEL convert(FRAME_PARAMETERS, live_values live) {
    const source in = SOURCE;
    DECLARE_TARGET(out);
    const int field = get_global_id(1) % FIELDS;
    const int top = (uint)out.top / FIELDS + get_global_id(1) / FIELDS * BLOCK_ROWS;
#if OUT_SUB_X > 1
    converted left = {0}, block;
    FOR_EACH_VECTOR(x, in.width) {
        // Only the last lanes of `left` are used, and a GPU's compiler drops the others.
        if (!ON_CPU && DOWN_X == COSITED)
            convert_block(&left, &in, &live, max(WITHIN(x, in.width) - LANES, 0), LANES, top, field);
        convert_block(&block, &in, &live, WITHIN(x, in.width), in.width - WITHIN(x, in.width), top, field);
        write_block(&out, &left, &block, &live, x, top, field);
        left = block;
    }
#else
    FOR_EACH_VECTOR(x, in.width) {
        ints block[BLOCK_ROWS];
        read_block(block, &in, WITHIN(x, in.width), top, field, UP_X, UP_Y);
        UNROLLED (int i = 0; i < BLOCK_ROWS; i++) {
            const surroundings at = {&live, x, (top + i) * FIELDS + field};
            const ints samples = STEPS(block[i], &at);
            write_pixels(&out, &samples, x, at.y);
        }
    }
#endif
}
