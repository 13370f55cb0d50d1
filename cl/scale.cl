// The scaler's kernel. scale_taps.cl describes it.

// Fills the tile's `channels`. Its corner is pixel x of the field's row y.
INLINE void filter_tile(SHARED float *tile, SHARED vfloat *columns, const source *in, const target *out,
                        global const int *tables, const scaling *s, int channels, int x, int y, int field) {
    const int lead = channels & 1 ? 0 : 1, sub_x = TILE_SUB_X(lead), sub_y = TILE_SUB_Y(lead);
    const int last_row = max(rows_in_field(out->height, field) - 1, 0);
    const extent wide = {(x - MARGIN_X) / sub_x, (s->tile_width + MARGIN_X) / sub_x, (out->width - 1) / sub_x, 1, 0, 1};
    const extent high = {(y - ROWS_ABOVE) / sub_y, (s->tile_height + ROWS_ABOVE) / sub_y, last_row / sub_y,
                         FIELDS, field, PITCH(lead)};
    const axis across = axis_of(tables, s->axes[lead][0], s->swaps_axes ? high : wide);
    const axis down = axis_of(tables, s->axes[lead][1], s->swaps_axes ? wide : high);

    const int4 one_end = across.runs[entry_of(&across, 0)], other_end = across.runs[entry_of(&across, across.tile.count - 1)];
    const bool shows_picture = x - MARGIN_X < s->right && x + s->tile_width > s->left &&
                               (y - ROWS_ABOVE) * FIELDS < s->bottom && (y + s->tile_height) * FIELDS > s->top;
    const int first = min(one_end.z, other_end.z) & -LANES, end = shows_picture ? max(one_end.w, other_end.w) : 0;
    filter(tile, columns, in, channels, &across, &down, first, end, s->fields);
}

// The vector at `column` of the tile's `row`, both counted past the margin. `at` has its place in the frame.
INLINE CONVERTED convert_vector(SHARED const float *tile, const scaling *s, const target *out, int column, int row,
                                const surroundings *at) {
    floats filtered = {{0}};
    EACH_OF(ALL_CHANNELS, c) {
        SHARED const float *from = tile + TILE_START(c) + (row + ROWS_ABOVE) / TILE_SUB_Y(c) * PITCH(c) +
                                  (column + MARGIN_X) / TILE_SUB_X(c);
#define COVERING(i) from[(i) / TILE_SUB_X(c)]
        filtered.c[c] = TILE_SUB_X(c) == 1 ? *(SHARED const vfloat *)from : LANEWISE(float, COVERING);
    }
    CONVERTED pixels = STEPS(filtered, at);
    const int y = max(min(at->y, out->height - 1), 0);
    const bool is_shown = y >= s->top && y < s->bottom;
    if (!is_shown || at->x < s->left || at->x + LANES > s->right) {
        const ints colour = {{at->live->border[0], at->live->border[1], at->live->border[2], at->live->border[3]}};
        const CONVERTED border = BORDER(colour, at);
        const vint x = max(at->x + LANE_INDEX, (vint)0);
        EACH_CHANNEL(c) pixels.c[c] = x >= s->left && x < (is_shown ? s->right : 0) ? pixels.c[c] : border.c[c];
    }
    return pixels;
}

#if OUT_SUB_X > 1
INLINE void convert_block(converted *to, SHARED const float *tile, const scaling *s, const target *out,
                          const live_values *live, int2 in_tile, int x, int top, int field) {
    floats rows[ROWS_ABOVE + BLOCK_ROWS];
    UNROLLED (int i = -ROWS_ABOVE; i < BLOCK_ROWS; i++) {
        const surroundings at = {live, x, (top + i) * FIELDS + field};
        rows[ROWS_ABOVE + i] = convert_vector(tile, s, out, in_tile.x, in_tile.y + i, &at);
    }
    filter_chroma_down(to, rows, out->width - x);
    keep_pixels(to, rows, out->width - x);
}
#endif

KERNEL scale(FRAME_PARAMETERS, live_values live, global const int *restrict tables, scaling s) {
    SHARED vfloat tile[(TILE_START(3) + AREA(3)) / LANES], columns[COLUMN_FLOATS / LANES];
    const source in = SOURCE;
#if ON_CPU
    target out = TARGET(0);
#else
    target out = TARGET(columns);
#endif
    const int field = get_group_id(1) % FIELDS, left = get_group_id(0) * s.tile_width;
    const int top = (uint)out.top / FIELDS + get_group_id(1) / FIELDS * s.tile_height;

    // Chroma goes first, since its weights borrow alpha's place.
    const int all = ONES(IN_CHANNELS), chroma = OWN_CHROMA_TAPS * CHROMA_CHANNELS;
    if (chroma)
        filter_tile((SHARED float *)tile, columns, &in, &out, tables, &s, chroma | WEIGHTED * ALPHA_CHANNEL, left, top, field);
    filter_tile((SHARED float *)tile, columns, &in, &out, tables, &s, all - chroma, left, top, field);

    out.width = min(out.width, left + s.tile_width);
    out.bottom = min(out.bottom, (top + s.tile_height) * FIELDS);
#if ON_CPU
#define EACH_BLOCK(row) for (int row = 0; (top + row) * FIELDS < out.bottom; row += BLOCK_ROWS)
#define EACH_VECTOR(column) for (int column = 0; left + column < out.width; column += LANES)
#else
#define EACH_BLOCK(row) const int row = get_local_id(1) * BLOCK_ROWS;
#define EACH_VECTOR(column) const int column = get_local_id(0) * LANES;
#endif
    EACH_BLOCK(row) {
#if OUT_SUB_X > 1
        converted before = {0}, block;
        EACH_VECTOR(column) {
            const int x = left + column;
#define CONVERT(to, by)                                                                            \
    convert_block(to, (SHARED float *)tile, &s, &out, &live, (int2)(column + by, row), x + by, top + row, field)
            if (DOWN_X == COSITED && (!ON_CPU || column == 0)) CONVERT(&before, -LANES);
            CONVERT(&block, 0);
            write_block(&out, &before, &block, &live, x, top + row, field);
            before = block;
        }
#else
        EACH_VECTOR(column) {
            const surroundings at = {&live, left + column, top + row};
            const ints samples = convert_vector((SHARED float *)tile, &s, &out, column, row, &at);
            write_pixels(&out, &samples, at.x, at.y);
        }
#endif
    }
}
