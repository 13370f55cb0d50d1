// The scaler's filters on a CPU. A band of 16 rows is filtered down its columns and then transposed,
// so that the filter along its rows works on whole vectors too.

// A work-group is one work-item, and its tile is larger than a driver's local memory may be.
#define SHARED private
// Vectors that share each weight that is loaded.
#define VECTORS_TOGETHER 2
#define COLUMN_VECTORS 768
#define LONGEST_SIDE ((MAX(TILE_WIDTH + MARGIN_X, TILE_HEIGHT + ROWS_ABOVE) + LANES - 1) / LANES * LANES)
// The band's columns, and then its sums.
#define COLUMN_FLOATS ((COLUMN_VECTORS + IN_CHANNELS * LONGEST_SIDE) * LANES)
#define RANK(c) popcount(channels & (1 << (c)) - 1)

// Each round moves one bit of a lane's index into its vector's. Unrolled, the rounds compile to far more
// shuffles. `to` may be `from`.
INLINE void transpose(vfloat *to, int to_step, const vfloat *from, int count) {
    vfloat v[LANES], next[LANES];
    UNROLLED (int i = 0; i < LANES; i++) v[i] = from[i];
    ROLLED (int round = 0; round < 4; round++) {
        UNROLLED (int i = 0; i < LANES / 2; i++) {
            next[i] = shuffle2(v[2 * i], v[2 * i + 1], as_vuint(2 * LANE_INDEX));
            next[i + LANES / 2] = shuffle2(v[2 * i], v[2 * i + 1], as_vuint(2 * LANE_INDEX + 1));
        }
        UNROLLED (int i = 0; i < LANES; i++) v[i] = next[i];
    }
    UNROLLED (int i = 0; i < LANES; i++)
        if (i < count) to[i * to_step] = v[i];
}

// A tile's rows are too short for a CPU to foresee, so the band's samples from column x on are asked for early.
INLINE void ask_for(const source *in, int channels, const axis *down, int top, int x, int width) {
    const int4 one_end = down->runs[entry_of(down, top)], other_end = down->runs[entry_of(down, top + LANES - 1)];
    ROLLED (int y = min(one_end.z, other_end.z); y < max(one_end.w, other_end.w); y++)
        EACH_OF(channels, c) {
            if (channels & (1 << c) - 1 && IN_PLANE(c) == IN_PLANE(c - 1)) continue;
            const int step = IN_STEP(c) * IN_UNIT_BYTES;
            ROLLED (int at = x * step & -64; at < (x + width) * step; at += 64) PREFETCH(in_row(in, IN_PLANE(c), y) + at);
        }
}

// Each channel has `room` columns, and gets those from `start` on.
INLINE void filter_columns(vfloat *columns, int room, const source *in, int channels, const axis *down, int top,
                           int start, int width, int fields) {
    ROLLED (int row = 0; row < min(LANES, down->tile.count - top); row++)
        ROLLED (int x = 0; x < width; x += VECTORS_TOGETHER * LANES) {
            floats sums[VECTORS_TOGETHER];
            filter_down(sums, VECTORS_TOGETHER, in, channels, down, start + x, top + row, fields);
            UNROLLED (int i = 0; i < VECTORS_TOGETHER; i++)
                EACH_OF(channels, c) columns[RANK(c) * room + x + i * LANES + row] = sums[i].c[c];
        }
    ROLLED (int rank = 0; rank < popcount(channels); rank++)
        ROLLED (int x = rank * room; x < rank * room + width; x += LANES) transpose(columns + x, 1, columns + x, LANES);
}

INLINE void filter_rows(vfloat *sums, const vfloat *columns, int room, int channels, const axis *across,
                        int start, int width, bool is_first, bool is_last) {
    ROLLED (int i = 0; i < across->tile.count; i++) {
        vfloat sum[4];
        EACH_OF(channels, c) sum[c] = is_first ? 0.0f : sums[c * LONGEST_SIDE + i];
        const int entry = entry_of(across, i);
        const int4 run = across->runs[entry];
        const int first = max(run.x, start), end = min(run.x + run.y, start + width);
        global const float *weights = across->weights + (first - run.x) * across->entries + entry;
        const vfloat *column = columns + (first - start);
        ROLLED (int taps = end - first; taps > 0; taps--, column++, weights += across->entries)
            EACH_OF(channels, c) sum[c] = multiply_add(column[RANK(c) * room], (vfloat)*weights, sum[c]);
        if (WEIGHTED && is_last) { UNWEIGH(sum, channels) }
        EACH_OF(channels, c) sums[c * LONGEST_SIDE + i] = sum[c];
    }
}

INLINE void filter(float *tile, vfloat *columns, const source *in, int channels, const axis *across,
                   const axis *down, int first, int end, int fields) {
    const int room = COLUMN_VECTORS / popcount(channels), count = across->tile.count;
    vfloat *sums = columns + COLUMN_VECTORS;
    ROLLED (int top = 0; top < down->tile.count && first < end; top += LANES) {
        ROLLED (int start = first; start < end; start += room) {
            const int width = min(end - start, room);
            filter_columns(columns, room, in, channels, down, top, start, width, fields);
            ask_for(in, channels, down, top, start + width, width);
            filter_rows(sums, columns, room, channels, across, start, width, start == first, start + room >= end);
        }
        ROLLED (int c = 0; c < IN_CHANNELS; c++) {
            if (!(channels >> c & 1)) continue;
            vfloat *to = (vfloat *)(tile + TILE_START(c) + top * down->tile.tile_step);
            const vfloat *from = sums + c * LONGEST_SIDE;
            // In a turned tile, the band lies along the rows already.
            if (down->tile.tile_step == 1)
                for (int i = 0; i < count; i++) to[i * across->tile.tile_step / LANES] = from[i];
            else
                ROLLED (int i = 0; i < count; i += LANES)
                    transpose(to + i / LANES, down->tile.tile_step / LANES, from + i, down->tile.count - top);
        }
    }
}
