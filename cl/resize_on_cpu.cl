// The resize kernel on a CPU, where a work-group is a single work-item. resize_taps.cl has the overview.
//
// The vertical filter naturally works on vectors of neighbouring columns, which share a weight. So that the horizontal
// one can use whole vectors too, the tile is made in bands of LANES rows. Each vertically filtered band is transposed,
// after which a vector holds one column of the band, and the result is transposed back.

enum {
    // A chunk has this many columns of a band, which a pass's channels share.
    CHUNK_COLUMNS = 768,
    // The vertical filter takes this many vectors at a time, so that they share each weight that is loaded.
    VECTORS_TOGETHER = 2,
    LONGEST_SIDE = (MAX(MOST_COLUMNS, MOST_ROWS) + LANES - 1) / LANES * LANES,
    MOST_WEIGHTS = 8192,
};

// The taps of each sample along one axis of the tile, in one pass.
typedef struct {
    tile_axis along;
    // The input samples that this work-group filters.
    range inputs;
    taps taps[LONGEST_SIDE];
    // Each sample has this many entries in `weights`. It is 0 if they would not fit, and are worked out when needed.
    int width;
    float weights[MOST_WEIGHTS];
} tap_table;

// The tile as one of the two filters sees it.
typedef struct {
    const tap_table *table;
    // The number of samples that the filter makes, and how many floats apart they lie in the tile.
    int count, spacing;
} direction;

INLINE float scaled_weight(const tap_table *table, global const float2 *shapes, int sample, int tap) {
    return weight_at(&table->along.axis.filter, shapes, table->taps[sample].distance + tap) * table->taps[sample].scale;
}

INLINE void tabulate(tap_table *table, tile_axis along, global const float2 *shapes) {
    const int count = count_of(along.samples);
    int width = 0;
    table->along = along;
    table->inputs = own_slice(&along, inputs_of(&along.axis, along.samples));
    NO_UNROLL for (int i = 0; i < count; i++) {
        table->taps[i] = taps_within(taps_of(&along.axis, shapes, along.samples.first + i), table->inputs);
        width = max(width, table->taps[i].count);
    }
    table->width = count * width <= MOST_WEIGHTS ? width : 0;
    NO_UNROLL for (int i = 0; i < count && table->width; i++)
        NO_UNROLL for (int tap = 0; tap < table->taps[i].count; tap++)
            table->weights[i * width + tap] = scaled_weight(table, shapes, i, tap);
}

// Points at `count` weights of a sample, from its tap `first` on. `spare` has room for them if they are not in the table.
INLINE const float *weights_of(const tap_table *table, global const float2 *shapes, int sample, int first, int count,
                               float *spare) {
    if (table->width) return table->weights + sample * table->width + first;
    NO_UNROLL for (int i = 0; i < count; i++) spare[i] = scaled_weight(table, shapes, sample, first + i);
    return spare;
}

// Transposes LANES vectors, and stores the first `count` of the result `spacing` vectors apart. `to` may be `from`.
// Each round moves one bit of a lane's number into its vector's, so a CPU's 16 lanes take four. Unrolled, the rounds
// compile to far more shuffles.
INLINE void transpose(vfloat *to, int spacing, const vfloat *from, int count) {
    vfloat v[LANES], next[LANES];
    UNROLL for (int i = 0; i < LANES; i++) v[i] = from[i];
    NO_UNROLL for (int round = 0; round < 4; round++) {
        UNROLL for (int i = 0; i < LANES / 2; i++) {
            next[i] = shuffle2(v[2 * i], v[2 * i + 1], as_vuint(2 * lane_numbers()));
            next[i + LANES / 2] = shuffle2(v[2 * i], v[2 * i + 1], as_vuint(2 * lane_numbers() + 1));
        }
        UNROLL for (int i = 0; i < LANES; i++) v[i] = next[i];
    }
    UNROLL for (int i = 0; i < LANES; i++)
        if (i < count) to[i * spacing] = v[i];
}

// A tile's rows are too short for a CPU's own prefetching, so this asks for some columns of a range of rows.
INLINE void prefetch_rows(const source *in, int pass, range columns, range rows) {
    UNROLL for (int c = 0; c < IN_CHANNELS; c++) {
        const bool plane_is_done = rank_in(pass, c) > 0 && IN_PLANE(c) == IN_PLANE(c - 1);
        if (!has_channel(channels_of(pass), c) || plane_is_done) continue;
        const int sample_bytes = IN_STEP(c) * IN_UNIT_BYTES;
        NO_UNROLL for (int y = rows.first; y < rows.end; y++)
            NO_UNROLL for (int at = columns.first * sample_bytes & -64; at < columns.end * sample_bytes; at += 64)
                prefetch_line(in_row(in, IN_PLANE(c), y * FIELDS) + at);
    }
}

INLINE int chunk_width(int pass) { return CHUNK_COLUMNS / popcount(channels_of(pass)); }

// Filters some `columns` of the input for the band from the tile's sample `top` on, and leaves them transposed in
// `chunk`: one vector for each column, first for one channel and then for the next.
INLINE void filter_vertically(vfloat *chunk, const source *in, const picture *p, global const float2 *shapes, int pass,
                              const direction *down, int top, range columns) {
    float spare[CHUNK_COLUMNS];
    NO_UNROLL for (int row = 0; row < min(LANES, down->count - top); row++) {
        const taps t = down->table->taps[top + row];
        // Only a very long filter takes more than one round, since `spare` holds just so many weights.
        NO_UNROLL for (int done = 0; done == 0 || done < t.count; done += CHUNK_COLUMNS) {
            const int count = min(t.count - done, (int)CHUNK_COLUMNS);
            const float *weights = weights_of(down->table, shapes, top + row, done, count, spare);
            NO_UNROLL for (int x = 0; x < count_of(columns); x += VECTORS_TOGETHER * LANES) {
                floats sums[VECTORS_TOGETHER] = {{{0}}};
                NO_UNROLL for (int tap = 0; tap < count; tap++)
                    UNROLL for (int i = 0; i < VECTORS_TOGETHER; i++) {
                        const floats samples = read_for_filter(in, p, pass, columns.first + x + i * LANES, t.first + done + tap);
                        add_weighted(&sums[i], samples, weights[tap], pass);
                    }
                // The band's LANES rows of each vector lie together, ready to be transposed in place.
                UNROLL for (int i = 0; i < VECTORS_TOGETHER; i++)
                    UNROLL for (int c = 0; c < IN_CHANNELS; c++) {
                        if (!has_channel(channels_of(pass), c)) continue;
                        vfloat *to = chunk + rank_in(pass, c) * chunk_width(pass) + x + i * LANES + row;
                        *to = done == 0 ? sums[i].c[c] : *to + sums[i].c[c];
                    }
            }
        }
    }
    NO_UNROLL for (int rank = 0; rank < popcount(channels_of(pass)); rank++)
        NO_UNROLL for (int x = 0; x < count_of(columns); x += LANES) {
            vfloat *square = chunk + rank * chunk_width(pass) + x;
            transpose(square, 1, square, LANES);
        }
}

// Adds to each column of the band those of its horizontal taps that lie in the chunk, which holds `columns` of the input.
INLINE void filter_horizontally(vfloat (*band)[LONGEST_SIDE], const vfloat *chunk, global const float2 *shapes, int pass,
                                const direction *across, range columns, bool is_first_chunk) {
    const int channels = channels_of(pass);
    float spare[CHUNK_COLUMNS];
    NO_UNROLL for (int i = 0; i < across->count; i++) {
        const taps t = across->table->taps[i];
        const int first = max(t.first, columns.first), count = min(t.first + t.count, columns.end) - first;
        const float *weights = weights_of(across->table, shapes, i, first - t.first, count, spare);
        const vfloat *column = chunk + (first - columns.first);
        vfloat sum[4];
        UNROLL for (int c = 0; c < IN_CHANNELS; c++) sum[c] = is_first_chunk || !has_channel(channels, c) ? 0.0f : band[c][i];
        NO_UNROLL for (int tap = 0; tap < count; tap++)
            UNROLL for (int c = 0; c < IN_CHANNELS; c++)
                if (has_channel(channels, c))
                    sum[c] = multiply_add(column[rank_in(pass, c) * chunk_width(pass) + tap], (vfloat)weights[tap], sum[c]);
        UNROLL for (int c = 0; c < IN_CHANNELS; c++)
            if (has_channel(channels, c)) band[c][i] = sum[c];
    }
}

// Copies one channel of a finished band to `to` in the tile, where it makes `rows` of the samples along `down`.
INLINE void store_band(float *to, const vfloat *band, const direction *across, const direction *down, int rows) {
    if (down->spacing == 1) {
        // In a rotated tile, each of the band's vectors already lies along a row.
        for (int i = 0; i < across->count; i++) *(vfloat *)(to + i * across->spacing) = band[i];
    } else {
        NO_UNROLL for (int i = 0; i < across->count; i += LANES) transpose((vfloat *)(to + i), down->spacing / LANES, band + i, rows);
    }
}

// Room for one chunk and one band, which the passes use in turn.
typedef struct { vfloat chunk[CHUNK_COLUMNS], band[IN_CHANNELS][LONGEST_SIDE]; } band_space;

INLINE void filter_pass(float *sums, band_space *space, const source *in, const picture *p, global const float2 *shapes,
                        int pass, const direction *across, const direction *down) {
    const range inputs = across->table->inputs;
    // Even an empty slice takes one chunk, which sets its sums to 0.
    const int first = min(inputs.first, inputs.end - 1) & -LANES;
    NO_UNROLL for (int top = 0; top < down->count; top += LANES) {
        const int next_band = down->table->along.samples.first + top + LANES;
        const range next_rows = inputs_of(&down->table->along.axis, (range){next_band, next_band + LANES});
        NO_UNROLL for (int start = first; start < inputs.end; start += chunk_width(pass)) {
            const range columns = {start, min(start + chunk_width(pass), inputs.end)};
            filter_vertically(space->chunk, in, p, shapes, pass, down, top, columns);
            if (task_of(p) == MAKE_TILE) prefetch_rows(in, pass, columns, next_rows);
            filter_horizontally(space->band, space->chunk, shapes, pass, across, columns, start == first);
        }
        NO_UNROLL for (int c = 0; c < IN_CHANNELS; c++)
            if (has_channel(channels_of(pass), c))
                store_band(sums + plane_start(pass, c) + top * down->spacing, space->band[c], across, down, down->count - top);
    }
}

KERNEL resize(SOURCE_PARAMETERS, global uchar *out_buffer, global const float2 *restrict shapes, global float *slice_sums,
              colour_parameters parameters, PICTURE_PARAMETERS) {
    // These are private because they are larger than a driver's local memory may be.
    vfloat tile_vectors[TILE_FLOATS / LANES];
    band_space space;
    tap_table column_taps[PASSES], row_taps[PASSES];
    float *sums = (float *)tile_vectors;
    const picture *p = OWN_PICTURE;
    // A launch with no rows only has the driver finish compiling.
    if (p->rows.end == 0) return;
    source in = source_of((source_buffers){{SOURCE_ARGUMENTS}}, p);
    in.levels = parameters.levels;

    // The work-item's tiles lie one below the other, so they share the taps of their columns.
    tile_place tile = first_tile(p);
    NO_UNROLL for (int pass = 0; pass < PASSES && task_of(p) != ADD_SLICES; pass++)
        tabulate(&column_taps[pass], columns_of(p, tile, pass), shapes);

    NO_UNROLL for (int n = 0; n < p->tiles_per_group && tile.top * FIELDS < p->rows.end; n++, tile.top += p->tile_height) {
        if (task_of(p) != ADD_SLICES && shows_picture(p, tile)) {
            NO_UNROLL for (int pass = 0; pass < PASSES; pass++) tabulate(&row_taps[pass], rows_of(p, tile, pass), shapes);
            UNROLL for (int pass = 0; pass < PASSES; pass++) {
                const direction along_x = {&column_taps[pass], count_of(column_taps[pass].along.samples), 1};
                const direction along_y = {&row_taps[pass], count_of(row_taps[pass].along.samples), pitch_of(pass)};
                const direction across = p->swaps_axes ? along_y : along_x, down = p->swaps_axes ? along_x : along_y;
                filter_pass(sums, &space, &in, p, shapes, pass, &across, &down);
            }
        }
        if (task_of(p) != MAKE_TILE && shows_picture(p, tile)) exchange_slice_sums(sums, slice_sums, p, tile);
        target out;
        find_target(&out, out_buffer, p, tile, 0);
        for (int row = 0; (tile.top + row) * FIELDS < out.rows.end; row += BLOCK_ROWS)
            write_columns(&out, sums, p, &parameters, tile, (range){0, out.width - tile.left}, row);
    }
}
