// Any part of a picture to any size and format. A work-group makes one tile of the output: it filters
// the input down its columns and then along its rows, into local memory, and converts and writes that.
// Crop, flips, method and fields are all in the tables of taps, so one program serves them all.
//
// DECODE(p)                  from `ints` as read to the `floats` that are filtered
// STEPS(p, at)               from those to CONVERTED: `ints` to write, or `floats` for chroma_down.cl
// BORDER(p, at)              likewise, from 8-bit RGBA
// CHROMA_APART               1: chroma is filtered straight to the output's chroma samples
// WEIGHTED                   1: colour is weighted by alpha
// TILE_WIDTH, TILE_HEIGHT    the largest tile. Rows count within a field.
// COLUMNS_PER_ITEM           floats of local memory for filtered columns

#define ITEMS (GROUP_X * GROUP_Y)
#define OWN_CHROMA_TAPS (IN_SUB_X > 1 || CHROMA_APART)
#define ALPHA_CHANNEL 8

// A tile starts with the margin that the output's chroma filter reaches into. One more vector in each
// row keeps its columns in different banks.
#define MARGIN_X (DOWN_X == COSITED ? LANES : 0)
#define TILE_SUB_X(c) (CHROMA_APART && IS_CHROMA(c) ? OUT_SUB_X : 1)
#define TILE_SUB_Y(c) (CHROMA_APART && IS_CHROMA(c) ? OUT_SUB_Y : 1)
#define PITCH(c) (((TILE_WIDTH + MARGIN_X) / TILE_SUB_X(c) + LANES - 1) / LANES * LANES + LANES)
#define AREA(c) ((c) < IN_CHANNELS ? PITCH(c) * (TILE_HEIGHT + ROWS_ABOVE) / TILE_SUB_Y(c) : 0)
#define TILE_START(c) (((c) > 0) * AREA(0) + ((c) > 1) * AREA(1) + ((c) > 2) * AREA(2))
// A turned tile has as many filtered rows as it is wide, and each needs one vector.
#define COLUMN_FLOATS                                                                              \
    MAX(ITEMS * COLUMNS_PER_ITEM, IN_CHANNELS * LANES * MAX(TILE_WIDTH + MARGIN_X, TILE_HEIGHT + ROWS_ABOVE))
// Rows that share each weight that is loaded.
#define ROWS_TOGETHER 4

// A transparent pixel weighs this, so that a wholly transparent area keeps its colour.
#define LEAST_WEIGHT 0x1p-40f

typedef struct { int start, entries; } table_place;
typedef struct {
    // For full-size planes and for chroma, along the input's x and y.
    table_place axes[2][2];
    int left, top, right, bottom;
    int tile_width, tile_height, swaps_axes, fields;
} scaling;

// The tile's samples along one axis: sample i is entry (origin + i) * pitch + field of its table.
typedef struct { int origin, count, last, pitch, field, tile_step; } extent;
// A run holds the first tap, the number of taps, and bounds that only ever move one way.
typedef struct { global const int4 *runs; global const float *weights; int entries; extent tile; } axis;

INLINE axis axis_of(global const int *tables, table_place place, extent tile) {
    global const int4 *runs = (global const int4 *)(tables + place.start);
    return (axis){runs, (global const float *)(runs + place.entries), place.entries, tile};
}

// Beyond the frame, the edge repeats.
INLINE int entry_of(const axis *a, int i) {
    return max(min(a->tile.origin + i, a->tile.last), 0) * a->tile.pitch + a->tile.field;
}

// Runs a statement for each cell of a grid. On a GPU, the group's work-items share them.
#if ON_CPU
#define EACH_CELL(x, y, width, height) for (int y = 0; y < (height); y++) for (int x = 0; x < (width); x++)
#else
// Floats divide these small numbers exactly, and much faster.
#define EACH_CELL(x, y, width, height)                                                             \
    const float per_cell = 1.0f / (width);                                                         \
    for (int cell = get_local_id(1) * GROUP_X + get_local_id(0), x, y;                             \
         y = (cell + 0.5f) * per_cell, x = cell - y * (width), y < (height); cell += ITEMS)
#endif

#define EACH_OF(channels, c) UNROLLED (int c = 0; c < IN_CHANNELS; c++) if ((channels) >> c & 1)

// Samples x on of row y, in the planes of `channels`.
INLINE floats samples_at(const source *in, int channels, int x, int y, int fields) {
    ints read = {{0}};
    if (IN_SUB_X == 1) {
        read = read_pixels(in, x, y);
    } else if (channels & 1) {
        read_lanes(&read, in, channels, x, y, 1, 0, 1);
    } else {
        read_lanes(&read, in, CHROMA_CHANNELS, x * IN_SUB_X, y, IN_SUB_X, 0, 1);
        // A chroma sample weighs as much as the pixels that it covers.
        UNROLLED (int i = 0; i < WEIGHTED * IN_SUB_X * IN_SUB_Y; i++) {
            const int row = (y / fields * IN_SUB_Y + i / IN_SUB_X) * fields + y % fields;
            ints alpha;
            read_lanes(&alpha, in, ALPHA_CHANNEL, x * IN_SUB_X, min(row, in->height - 1), IN_SUB_X, i % IN_SUB_X, 1);
            read.c[3] += (x + LANE_INDEX) * IN_SUB_X + i % IN_SUB_X < in->width ? alpha.c[3] : 0;
        }
    }
    floats samples = DECODE(read);
#if WEIGHTED
    samples.c[3] = samples.c[3] != 0.0f ? samples.c[3] : LEAST_WEIGHT;
    EACH_COLOUR(c) samples.c[c] *= samples.c[3];
#endif
    return samples;
}

// Where channel c's rows start among the columns, counted in rows.
#define COLUMN_ROW(c) (popcount(channels & (1 << (c)) - 1) * down->tile.count)

INLINE void filter_columns(local vfloat *columns, const source *in, int channels, const axis *down, int start,
                           int vectors, int fields) {
    EACH_CELL(vector, row, vectors, down->tile.count) {
        const int entry = entry_of(down, row);
        const int4 run = down->runs[entry];
        floats sum = {{0}};
        global const float *weights = down->weights + entry;
        _Pragma("unroll 2") for (int tap = 0; tap < run.y; tap++, weights += down->entries) {
            const floats samples = samples_at(in, channels, start + vector * LANES, run.x + tap * fields, fields);
            const vfloat weight = *weights;
            EACH_OF(channels, c) sum.c[c] = multiply_add(samples.c[c], weight, sum.c[c]);
        }
        EACH_OF(channels, c) columns[(COLUMN_ROW(c) + row) * vectors + vector] = sum.c[c];
    }
}

// Adds the taps among columns start..start + width to the tile.
INLINE void filter_rows(local float *tile, local const float *columns, int channels, const axis *across,
                        const axis *down, int start, int width, bool is_first, bool is_last) {
    EACH_CELL(i, rows, across->tile.count, (down->tile.count + ROWS_TOGETHER - 1) / ROWS_TOGETHER) {
        const int top = rows * ROWS_TOGETHER, entry = entry_of(across, i);
        const int4 run = across->runs[entry];
#define EACH_ROW(r) UNROLLED (int r = 0; r < ROWS_TOGETHER; r++)
#define ROW(r) min(top + r, down->tile.count - 1)
#define IN_TILE(r, c) tile[TILE_START(c) + i * across->tile.tile_step + ROW(r) * down->tile.tile_step]
        float sum[ROWS_TOGETHER][4];
        EACH_ROW(r) EACH_OF(channels, c) sum[r][c] = is_first ? 0.0f : IN_TILE(r, c);
        for (int x = max(run.x, start), end = min(run.x + run.y, start + width); x < end; x++) {
            const float weight = across->weights[(x - run.x) * across->entries + entry];
            EACH_ROW(r) EACH_OF(channels, c)
                sum[r][c] = multiply_add(columns[(COLUMN_ROW(c) + ROW(r)) * width + x - start], weight, sum[r][c]);
        }
        EACH_ROW(r) {
#if WEIGHTED
            if (is_last) {
                EACH_OF(channels & 7, c) sum[r][c] = sum[r][3] != 0.0f ? sum[r][c] / sum[r][3] : 0.0f;
                sum[r][3] = fabs(sum[r][3]) < 4.0f * LEAST_WEIGHT ? 0.0f : sum[r][3];
            }
#endif
            if (top + r < down->tile.count) EACH_OF(channels, c) IN_TILE(r, c) = sum[r][c];
        }
    }
}

// Fills the tile's `channels`. Its corner is pixel x of the field's row y.
INLINE void filter_tile(local float *tile, local vfloat *columns, const source *in, const target *out,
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
    const int room = COLUMN_FLOATS / LANES / (popcount(channels) * down.tile.count) * LANES;
    for (int start = first; start < end; start += room) {
        const int vectors = (min(end - start, room) + LANES - 1) / LANES;
        filter_columns(columns, in, channels, &down, start, vectors, s->fields);
        barrier(CLK_LOCAL_MEM_FENCE);
        filter_rows(tile, (local const float *)columns, channels, &across, &down, start, vectors * LANES,
                    start == first, start + room >= end);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}

// The vector at `column` of the tile's `row`, both counted past the margin. `at` has its place in the frame.
INLINE CONVERTED convert_vector(local const float *tile, const scaling *s, const target *out, int column, int row,
                                const surroundings *at) {
    floats filtered = {{0}};
    EACH_OF(ALL_CHANNELS, c) {
        local const float *from = tile + TILE_START(c) + (row + ROWS_ABOVE) / TILE_SUB_Y(c) * PITCH(c) +
                                  (column + MARGIN_X) / TILE_SUB_X(c);
#define SHARED(i) from[(i) / TILE_SUB_X(c)]
        filtered.c[c] = TILE_SUB_X(c) == 1 ? *(local const vfloat *)from : LANEWISE(float, SHARED);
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
INLINE void convert_block(converted *to, local const float *tile, const scaling *s, const target *out,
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
    local vfloat tile[(TILE_START(3) + AREA(3)) / LANES], columns[COLUMN_FLOATS / LANES];
    const source in = SOURCE;
    target out = TARGET(columns);
    const int field = get_group_id(1) % FIELDS, left = get_group_id(0) * s.tile_width;
    const int top = (uint)out.top / FIELDS + get_group_id(1) / FIELDS * s.tile_height;

    // Chroma goes first, since its weights borrow alpha's place.
    const int all = ONES(IN_CHANNELS), chroma = OWN_CHROMA_TAPS * CHROMA_CHANNELS;
    if (chroma)
        filter_tile((local float *)tile, columns, &in, &out, tables, &s, chroma | WEIGHTED * ALPHA_CHANNEL, left, top, field);
    filter_tile((local float *)tile, columns, &in, &out, tables, &s, all - chroma, left, top, field);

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
    convert_block(to, (local float *)tile, &s, &out, &live, (int2)(column + by, row), x + by, top + row, field)
            if (DOWN_X == COSITED && (!ON_CPU || column == 0)) CONVERT(&before, -LANES);
            CONVERT(&block, 0);
            write_block(&out, &before, &block, &live, x, top + row, field);
            before = block;
        }
#else
        EACH_VECTOR(column) {
            const surroundings at = {&live, left + column, top + row};
            const ints samples = convert_vector((local float *)tile, &s, &out, column, row, &at);
            write_pixels(&out, &samples, at.x, at.y);
        }
#endif
    }
}
