// Writing a format with subsampled chroma. Every pixel is first converted in floats. Chroma is then filtered down to
// its own samples, and only then rounded.
//
// A work-item takes a block: a vector of pixels in each of the rows that share chroma, such as two rows for NV12.
// An interlaced frame's fields have separate chroma, so a block's rows are of one field and are counted within it.
// Row r of field f is row r * FIELDS + f of the frame.
//
// The host defines:
//   FIELDS                   2 if fields are kept apart, else 1
//   BLOCK_ROWS               the rows in a block
//   DOWN_X, DOWN_Y           the filter on each axis: NEAREST, COSITED or CENTRED
//   FINISH(pixels, context)  the colour steps that follow the filter, from `floats` to `ints` to write

// For a halved axis, NEAREST takes the first pixel, COSITED weighs the pixels around it 1 2 1, and CENTRED averages two.
enum { NEAREST, COSITED, CENTRED };

enum {
    // The rows above a block that its filter reaches.
    ROWS_ABOVE = DOWN_Y == COSITED ? OUT_SUB_Y - 1 : 0,
    BLOCK_CHROMA_ROWS = BLOCK_ROWS / OUT_SUB_Y,
};

// The weight of the pixel that lies `distance` past the first of the `factor` pixels that a chroma sample covers.
INLINE float down_weight(int filter, int factor, int distance) {
    if (filter == NEAREST) return distance == 0;
    if (filter == CENTRED) return distance >= 0 ? 1.0f / factor : 0.0f;
    return (float)(factor - MAX(distance, -distance)) / (factor * factor);
}

INLINE int rows_in_field(int height, int field) { return (height - field + FIELDS - 1) / FIELDS; }

#if OUT_SUB_X > 1
// A block whose chroma has been filtered vertically, and still has a value for every column.
typedef struct {
    floats pixels[BLOCK_ROWS];
    floats chroma[BLOCK_CHROMA_ROWS];
} converted_block;

// The lanes from `count` on lie beyond the row's end. They get the value of the last one within it.
INLINE vfloat repeat_edge(vfloat v, int count) {
    if (count >= LANES) return v;
    // A GPU would have to go through memory for a lane whose number is not a constant.
    if (ON_CPU) return lane_numbers() < count ? v : (vfloat)as_float(lane_of(as_vint(v), count - 1));
    int_lanes lanes = {as_vint(v)};
    UNROLL for (int i = 1; i < LANES; i++) lanes.lane[i] = i < count ? lanes.lane[i] : lanes.lane[i - 1];
    return as_vfloat(lanes.all);
}

// In this function and the next, `rows` starts ROWS_ABOVE rows above the block, and the frame has `columns_left`
// pixels from the vector's first one on.
INLINE void filter_chroma_vertically(converted_block *to, const floats *rows, int columns_left) {
    UNROLL for (int i = 0; i < BLOCK_CHROMA_ROWS; i++) {
        const int first = ROWS_ABOVE + i * OUT_SUB_Y;
        UNROLL for (int c = 1; c <= 2; c++) {
            vfloat sum = rows[first].c[c] * down_weight(DOWN_Y, OUT_SUB_Y, 0);
            UNROLL for (int distance = -ROWS_ABOVE; distance < OUT_SUB_Y; distance++) {
                const float weight = down_weight(DOWN_Y, OUT_SUB_Y, distance);
                if (distance != 0 && weight != 0.0f)
                    sum = multiply_add(rows[first + distance].c[c], (vfloat)weight, sum);
            }
            to->chroma[i].c[c] = DOWN_X == NEAREST ? sum : repeat_edge(sum, columns_left);
        }
    }
}

INLINE void keep_luma_and_alpha(converted_block *to, const floats *rows, int columns_left) {
    UNROLL for (int i = 0; i < BLOCK_ROWS; i++) {
        to->pixels[i] = rows[ROWS_ABOVE + i];
        // A packed row of odd width, as in YUY2, has room for one more luma sample.
        if (OUT_PLANES == 1) to->pixels[i].c[0] = repeat_edge(to->pixels[i].c[0], columns_left);
    }
}

// Each chroma sample ends up in the first lane that it covers. `left` is the vector before `v` in the row.
INLINE vfloat filter_chroma_horizontally(vfloat left, vfloat v) {
    vfloat sum = v * down_weight(DOWN_X, OUT_SUB_X, 0);
    UNROLL for (int distance = 1 - OUT_SUB_X; distance < OUT_SUB_X; distance++) {
        const float weight = down_weight(DOWN_X, OUT_SUB_X, distance);
        if (distance != 0 && weight != 0.0f)
            sum = multiply_add(slide_floats(left, v, v, distance), (vfloat)weight, sum);
    }
    return sum;
}

// Writes row i of the block at column x and the field's row `top`. Its chroma has been filtered.
INLINE void write_subsampled(const target *out, floats pixels, const colour_parameters *parameters, int x, int top, int i,
                             int field) {
    const int y = (top + i) * FIELDS + field;
    const int chroma_y = (uint)(top + i) / OUT_SUB_Y * FIELDS + field;
    const step_context context = {parameters, x, y, chroma_y};
    const ints samples = FINISH(pixels, &context);
    UNROLL for (int plane = 0; plane < OUT_PLANES; plane++) {
        if (OUT_SUB_Y == 1 || !is_chroma(OUT_LEAD(plane)))
            write_plane(out, &samples, plane, x, y, y < out->rows.end);
        else if (i % OUT_SUB_Y == 0)
            write_plane(out, &samples, plane, x, chroma_y, top * FIELDS < out->rows.end && chroma_y < out->chroma_rows);
    }
}

// Writes that whole block. `left` is the block before it, which only COSITED needs.
INLINE void write_block(const target *out, const converted_block *left, const converted_block *block,
                        const colour_parameters *parameters, int x, int top, int field) {
    UNROLL for (int i = 0; i < BLOCK_ROWS; i++) {
        floats pixels = block->pixels[i];
        UNROLL for (int c = 1; c <= 2; c++) {
            const vfloat row = block->chroma[i / OUT_SUB_Y].c[c];
            pixels.c[c] = filter_chroma_horizontally(x > 0 ? left->chroma[i / OUT_SUB_Y].c[c] : (vfloat)row.s0, row);
        }
        write_subsampled(out, pixels, parameters, x, top, i, field);
    }
}
#endif
