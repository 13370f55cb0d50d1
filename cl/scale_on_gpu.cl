// The scaler's filters on a GPU, where a group's work-items share the samples of a tile.
//
// COLUMNS_PER_ITEM    floats of local memory for filtered columns

#define SHARED local
#define ITEMS (GROUP_X * GROUP_Y)
// A turned tile has as many filtered rows as it is wide, and each needs one vector.
#define COLUMN_FLOATS                                                                              \
    MAX(ITEMS * COLUMNS_PER_ITEM, IN_CHANNELS * LANES * MAX(TILE_WIDTH + MARGIN_X, TILE_HEIGHT + ROWS_ABOVE))
// Rows that share each weight that is loaded.
#define ROWS_TOGETHER 4

// Runs a statement for each cell of a grid. Floats divide these small numbers exactly, and much faster.
#define EACH_CELL(x, y, width, height)                                                             \
    const float per_cell = 1.0f / (width);                                                         \
    for (int cell = get_local_id(1) * GROUP_X + get_local_id(0), x, y;                             \
         y = (cell + 0.5f) * per_cell, x = cell - y * (width), y < (height); cell += ITEMS)

// Where channel c's rows start among the columns, counted in rows.
#define COLUMN_ROW(c) (popcount(channels & (1 << (c)) - 1) * down->tile.count)

INLINE void filter_columns(local vfloat *columns, const source *in, int channels, const axis *down, int start,
                           int vectors, int fields) {
    EACH_CELL(vector, row, vectors, down->tile.count) {
        floats sum;
        filter_down(&sum, 1, in, channels, down, start + vector * LANES, row, fields);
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
            if (WEIGHTED && is_last) { UNWEIGH(sum[r], channels) }
            if (top + r < down->tile.count) EACH_OF(channels, c) IN_TILE(r, c) = sum[r][c];
        }
    }
}

INLINE void filter(local float *tile, local vfloat *columns, const source *in, int channels, const axis *across,
                   const axis *down, int first, int end, int fields) {
    const int room = COLUMN_FLOATS / LANES / (popcount(channels) * down->tile.count) * LANES;
    for (int start = first; start < end; start += room) {
        const int vectors = (min(end - start, room) + LANES - 1) / LANES;
        filter_columns(columns, in, channels, down, start, vectors, fields);
        barrier(CLK_LOCAL_MEM_FENCE);
        filter_rows(tile, (local const float *)columns, channels, across, down, start, vectors * LANES,
                    start == first, start + room >= end);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}
