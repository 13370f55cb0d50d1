// Writing a block of rows to a subsampled format: its chroma is filtered, and only then rounded.
//
// FIELDS             2 when the frame is interlaced, else 1. Rows here count within a field.
// BLOCK_ROWS         rows that a work-item takes together. They hold whole rows of chroma.
// DOWN_X, DOWN_Y     filters from every pixel to the output's chroma
// FINISH(p, at)      from `floats` to `ints` to write

#define NEAREST 0
#define COSITED 1
#define CENTRED 2

// Rows above the block that the filter reaches.
#define ROWS_ABOVE (DOWN_Y == COSITED ? OUT_SUB_Y - 1 : 0)
#define BLOCK_CHROMA_ROWS (BLOCK_ROWS / OUT_SUB_Y)

// The weight of the pixel `distance` past a chroma sample's first pixel.
INLINE float down_weight(int filter, int sub, int distance) {
    if (filter == NEAREST) return distance == 0;
    if (filter == CENTRED) return distance >= 0 ? 1.0f / sub : 0.0f;
    return (float)(sub - MAX(distance, -distance)) / (sub * sub);
}

INLINE int rows_in_field(int height, int field) { return (height - field + FIELDS - 1) / FIELDS; }

#if OUT_SUB_X > 1
// Lanes from `count` on repeat the last one before them.
INLINE vfloat repeat_edge(vfloat v, int count) {
    if (count >= LANES) return v;
    int_lanes lanes = {as_vint(v)};
    UNROLLED (int i = 1; i < LANES; i++) lanes.lane[i] = i < count ? lanes.lane[i] : lanes.lane[i - 1];
    return as_vfloat(lanes.all);
}

// The result is in the first lane of each run of OUT_SUB_X. `left` is the vector before `v`.
INLINE vfloat down_across(vfloat left, vfloat v) {
    vfloat sum = v * down_weight(DOWN_X, OUT_SUB_X, 0);
    UNROLLED (int distance = 1 - OUT_SUB_X; distance < OUT_SUB_X; distance++) {
        const float weight = down_weight(DOWN_X, OUT_SUB_X, distance);
        if (distance != 0 && weight != 0.0f)
            sum = multiply_add(slide_floats(left, v, v, distance), (vfloat)weight, sum);
    }
    return sum;
}

typedef struct {
    floats pixels[BLOCK_ROWS];
    // Filtered down the columns, and still as wide as the frame.
    floats chroma[BLOCK_CHROMA_ROWS];
} converted;

// `rows` start ROWS_ABOVE above the block. The frame has `count` pixels from the vector's first on.
INLINE void filter_chroma_down(converted *to, const floats *rows, int count) {
    UNROLLED (int i = 0; i < BLOCK_CHROMA_ROWS; i++) {
        const int first = ROWS_ABOVE + i * OUT_SUB_Y;
        UNROLLED (int c = 1; c <= 2; c++) {
            vfloat sum = rows[first].c[c] * down_weight(DOWN_Y, OUT_SUB_Y, 0);
            UNROLLED (int distance = -ROWS_ABOVE; distance < OUT_SUB_Y; distance++) {
                const float weight = down_weight(DOWN_Y, OUT_SUB_Y, distance);
                if (distance != 0 && weight != 0.0f)
                    sum = multiply_add(rows[first + distance].c[c], (vfloat)weight, sum);
            }
            to->chroma[i].c[c] = DOWN_X == NEAREST ? sum : repeat_edge(sum, count);
        }
    }
}

INLINE void keep_pixels(converted *to, const floats *rows, int count) {
    UNROLLED (int i = 0; i < BLOCK_ROWS; i++) {
        to->pixels[i] = rows[ROWS_ABOVE + i];
        // A packed row of odd width has room for one more luma sample.
        if (OUT_PLANES == 1) to->pixels[i].c[0] = repeat_edge(to->pixels[i].c[0], count);
    }
}

INLINE void write_block(const target *out, const converted *left, converted *block,
                        const live_values *live, int x, int top, int field) {
    UNROLLED (int i = 0; i < BLOCK_ROWS; i++) {
        const int y = (top + i) * FIELDS + field;
        const int chroma_y = (uint)(top + i) / OUT_SUB_Y * FIELDS + field;
        floats pixels = block->pixels[i];
        UNROLLED (int c = 1; c <= 2; c++) {
            const vfloat row = block->chroma[i / OUT_SUB_Y].c[c];
            pixels.c[c] = down_across(x > 0 ? left->chroma[i / OUT_SUB_Y].c[c] : (vfloat)row.s0, row);
        }
        const surroundings at = {live, x, y, chroma_y};
        const ints samples = FINISH(pixels, &at);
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
