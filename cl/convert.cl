// Any format to any other: read, run the steps, write.
//
// STEPS(p)                   from `ints` as read to `ints` to write, or, when the output is
//                            subsampled, to `floats` that are not yet rounded
// FINISH(p)                  when the output is subsampled: from those `floats` to `ints`
// LUMA_UP_X, LUMA_UP_Y       defined when luma needs chroma through other filters than UP_X, UP_Y

#define BLOCK_CHROMA_ROWS (BLOCK_ROWS / OUT_SUB_Y)

#if OUT_SUB_X > 1
typedef struct {
    floats pixels[BLOCK_ROWS];
    // Filtered down the columns, and still as wide as the frame.
    floats chroma[BLOCK_CHROMA_ROWS];
} converted;

INLINE void convert_block(converted *to, const source *in, int x, int top, int field) {
    ints block[ROWS_ABOVE + BLOCK_ROWS];
    floats rows[ROWS_ABOVE + BLOCK_ROWS];
    read_block(block, in, x, top, field, UP_X, UP_Y);
    UNROLLED (int i = 0; i < ROWS_ABOVE + BLOCK_ROWS; i++) rows[i] = STEPS(block[i]);
    UNROLLED (int i = 0; i < BLOCK_CHROMA_ROWS; i++) {
        const int first = ROWS_ABOVE + i * OUT_SUB_Y;
        UNROLLED (int c = 1; c <= 2; c++) {
            vfloat sum = rows[first].c[c] * down_weight(DOWN_Y, OUT_SUB_Y, 0);
            UNROLLED (int distance = -ROWS_ABOVE; distance < OUT_SUB_Y; distance++) {
                const float weight = down_weight(DOWN_Y, OUT_SUB_Y, distance);
                if (distance != 0 && weight != 0.0f)
                    sum = multiply_add(rows[first + distance].c[c], (vfloat)weight, sum);
            }
            to->chroma[i].c[c] = DOWN_X == NEAREST ? sum : repeat_edge(sum, in->width - x);
        }
    }
#ifdef LUMA_UP_X
    read_block(block, in, x, top, field, LUMA_UP_X, LUMA_UP_Y);
    UNROLLED (int i = 0; i < BLOCK_ROWS; i++) rows[ROWS_ABOVE + i] = STEPS(block[ROWS_ABOVE + i]);
#endif
    UNROLLED (int i = 0; i < BLOCK_ROWS; i++) {
        to->pixels[i] = rows[ROWS_ABOVE + i];
        // A packed row of odd width has room for one more luma sample.
        if (OUT_PLANES == 1) to->pixels[i].c[0] = repeat_edge(to->pixels[i].c[0], in->width - x);
    }
}

INLINE void write_block(const target *out, const converted *left, converted *block, int x, int top,
                        int field) {
    UNROLLED (int i = 0; i < BLOCK_ROWS; i++) {
        const int y = (top + i) * FIELDS + field;
        const int chroma_y = (uint)(top + i) / OUT_SUB_Y * FIELDS + field;
        floats pixels = block->pixels[i];
        UNROLLED (int c = 1; c <= 2; c++) {
            const vfloat row = block->chroma[i / OUT_SUB_Y].c[c];
            pixels.c[c] = down_across(x > 0 ? left->chroma[i / OUT_SUB_Y].c[c] : (vfloat)row.s0, row);
        }
        const ints samples = FINISH(pixels);
        UNROLLED (int plane = 0; plane < OUT_PLANES; plane++) {
            if (OUT_SUB_Y == 1 || !IS_CHROMA(OUT_LEAD(plane)))
                write_plane(out, &samples, plane, x, y, y < out->bottom);
            else if (i % OUT_SUB_Y == 0)
                write_plane(out, &samples, plane, x, chroma_y,
                            top * FIELDS < out->bottom && chroma_y < out->chroma_rows);
        }
    }
}
#endif

KERNEL convert(SOURCE_PARAMETERS, TARGET_PARAMETERS) {
    const source in = SOURCE;
    DECLARE_TARGET(out);
    const int field = get_global_id(1) % FIELDS;
    const int top = (uint)out.top / FIELDS + get_global_id(1) / FIELDS * BLOCK_ROWS;
#if OUT_SUB_X > 1
    converted left = {0}, block;
    FOR_EACH_VECTOR(x, in.width) {
        // Only the last lanes of `left` are used, and a GPU's compiler drops the others.
        if (!ON_CPU && DOWN_X == COSITED)
            convert_block(&left, &in, max(WITHIN(x, in.width) - LANES, 0), top, field);
        convert_block(&block, &in, WITHIN(x, in.width), top, field);
        write_block(&out, &left, &block, x, top, field);
        left = block;
    }
#else
    FOR_EACH_VECTOR(x, in.width) {
        ints block[BLOCK_ROWS];
        read_block(block, &in, WITHIN(x, in.width), top, field, UP_X, UP_Y);
        UNROLLED (int i = 0; i < BLOCK_ROWS; i++) {
            const ints samples = STEPS(block[i]);
            write_pixels(&out, &samples, x, (top + i) * FIELDS + field);
        }
    }
#endif
}
