// Converts a frame to another format of the same size: it reads a block, runs the colour steps on it, and writes it.
// Each row of work-items takes one row of blocks. chroma_down.cl explains blocks and fields.
//
// The host defines:
//   STEPS(pixels, context)   the colour steps from `ints` as read. They end in `ints` to write, or for a subsampled
//                            output in `floats` for chroma_down.cl.
//   LUMA_UP_X, LUMA_UP_Y     only between two YUV matrices. Luma then depends on chroma, and needs it interpolated by
//                            these filters even where UP_X and UP_Y just copy the chroma samples.

#if OUT_SUB_X > 1
INLINE void convert_rows(floats *rows, const source *in, const colour_parameters *parameters, int x, int top, int field,
                         int filter_x, int filter_y) {
    ints block[ROWS_ABOVE + BLOCK_ROWS];
    read_block(block, in, x, top, field, filter_x, filter_y);
    UNROLL for (int i = 0; i < ROWS_ABOVE + BLOCK_ROWS; i++) {
        const step_context context = {parameters, x, (top + i - ROWS_ABOVE) * FIELDS + field};
        rows[i] = STEPS(block[i], &context);
    }
}

INLINE void convert_block(converted_block *to, const source *in, const colour_parameters *parameters, int x,
                          int columns_left, int top, int field) {
    floats rows[ROWS_ABOVE + BLOCK_ROWS];
    convert_rows(rows, in, parameters, x, top, field, UP_X, UP_Y);
    filter_chroma_vertically(to, rows, columns_left);
#ifdef LUMA_UP_X
    convert_rows(rows, in, parameters, x, top, field, LUMA_UP_X, LUMA_UP_Y);
#endif
    keep_luma_and_alpha(to, rows, columns_left);
}

INLINE void convert_columns(const source *in, const target *out, const colour_parameters *parameters, range columns,
                            int top, int field) {
    converted_block left = {0}, block;
    for (int x = columns.first; x < columns.end; x += LANES) {
        const int read_x = readable_column(x, in->width);
        // A CPU has the block to the left from the round before. A GPU converts it again, of which the compiler keeps
        // only the last lanes, since nothing uses the others.
        if (!ON_CPU && DOWN_X == COSITED) convert_block(&left, in, parameters, max(read_x - LANES, 0), LANES, top, field);
        convert_block(&block, in, parameters, read_x, in->width - read_x, top, field);
        write_block(out, &left, &block, parameters, x, top, field);
        // A GPU's range has one vector. Unless it is told so, Intel's compiler keeps the loop and spills registers.
        if (!ON_CPU) break;
        left = block;
    }
}
#else
INLINE void convert_columns(const source *in, const target *out, const colour_parameters *parameters, range columns,
                            int top, int field) {
    for (int x = columns.first; x < columns.end; x += LANES) {
        ints block[BLOCK_ROWS];
        read_block(block, in, readable_column(x, in->width), top, field, UP_X, UP_Y);
        UNROLL for (int i = 0; i < BLOCK_ROWS; i++) {
            const step_context context = {parameters, x, (top + i) * FIELDS + field};
            const ints samples = STEPS(block[i], &context);
            write_pixels(out, &samples, x, context.y);
        }
    }
}
#endif

KERNEL convert(SOURCE_PARAMETERS, global uchar *out_buffer, frame_pair frames, colour_parameters parameters) {
    local uint4 staging[STAGING_SIZE];
    source in = source_in((source_buffers){{SOURCE_ARGUMENTS}}, frames.in);
    in.levels = parameters.levels;
    const target out = target_in(out_buffer, frames.out, frames.rows, staging);
    const int field = get_global_id(1) % FIELDS;
    const int top = (uint)out.rows.first / FIELDS + get_global_id(1) / FIELDS * BLOCK_ROWS;
    convert_columns(&in, &out, &parameters, own_columns(in.width), top, field);
}
