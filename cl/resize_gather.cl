// A second resize kernel, which a GPU uses for a list of pictures whose filters all have few taps. That is so for
// `bilinear` at any ratio, and for `bilinear2` while it enlarges or shrinks a little. resize_taps.cl has the overview.
//
// Each work-item fetches every tap of its pixels straight from the input, and filters both ways at once. That repeats
// some arithmetic. But there is no tile in local memory and only one barrier, which more than makes up for it.

// No sample has more taps along an axis. This is `MOST_GATHERED_TAPS` in src/ops/convert/resize/program.rs.
enum { MOST_TAPS = 4 };

// The taps of each column and each row of the tile, in one pass. A sample with fewer taps than its neighbours takes its
// first one again, and gives that no weight.
typedef struct {
    int_lanes x[MOST_TAPS][GROUP_X];
    float_lanes x_weights[MOST_TAPS][GROUP_X];
    struct { int y; float weight; } rows[MOST_TAPS][TILE_HEIGHT];
} tap_table;

INLINE void tabulate(local tap_table *tables, const picture *p, tile_place tile) {
    const int per_pass = TILE_WIDTH + p->tile_height;
    NO_UNROLL for (int index = item_in_group(); index < PASSES * per_pass; index += GROUP_ITEMS) {
        const int pass = index >= per_pass, in_pass = index - pass * per_pass;
        const bool is_row = in_pass >= TILE_WIDTH;
        const int i = is_row ? in_pass - TILE_WIDTH : in_pass;
        const axis a = p->axes[pass][is_row];
        const taps t = taps_of(&a, 0, (is_row ? tile.top : tile.left) + i);
        UNROLL for (int tap = 0; tap < MOST_TAPS; tap++) {
            const int sample = t.first + (tap < t.count ? tap : 0);
            const float weight = tap < t.count ? triangle_at(&a.filter, t.distance + tap) * t.scale : 0.0f;
            if (is_row) {
                tables[pass].rows[tap][i].y = sample;
                tables[pass].rows[tap][i].weight = weight;
            } else {
                tables[pass].x[tap][i / LANES].lane[i % LANES] = sample;
                tables[pass].x_weights[tap][i / LANES].lane[i % LANES] = weight;
            }
        }
    }
}

// Adds two taps across by two down to `sums`, from taps `left` and `top` on, for this work-item's vector in a row.
INLINE void add_square(floats *sums, const source *in, local const tap_table *table, int pass, int row, int left, int top) {
    UNROLL for (int down = top; down < top + 2; down++) {
        floats filtered_row = {{0}};
        UNROLL for (int across = left; across < left + 2; across++) {
            const vint x = table->x[across][get_local_id(0)].all;
            const floats samples = decode(in, gather_samples(in, channels_of(pass), x, table->rows[down][row].y));
            const vfloat weights = table->x_weights[across][get_local_id(0)].all;
            EACH_CHANNEL(c) filtered_row.c[c] = multiply_add(samples.c[c], weights, filtered_row.c[c]);
        }
        add_weighted(sums, filtered_row, table->rows[down][row].weight, pass);
    }
}

INLINE floats gather_pixels(const source *in, const picture *p, local const tap_table *tables, int row) {
    floats sums = {{0}};
    // Often these are all the taps. With no test between them, their loads wait for memory together.
    UNROLL for (int pass = 0; pass < PASSES; pass++) add_square(&sums, in, tables + pass, pass, row, 0, 0);
    UNROLL for (int pass = 0; pass < PASSES; pass++) {
        // A third and fourth tap across add square 1, and those down square 2. Together they add square 3 as well.
        const bool is_wide = p->axes[pass][0].reach >= 1.0f, is_high = p->axes[pass][1].reach >= 1.0f;
        NO_UNROLL for (int square = 2 - is_wide; square < 2 + is_high * (1 + is_wide); square++)
            add_square(&sums, in, tables + pass, pass, row, square % 2 * 2, square & 2);
    }
    return sums;
}

KERNEL resize(SOURCE_PARAMETERS, global uchar *out_buffer, global const float2 *restrict shapes, global float *slice_sums,
              colour_parameters parameters, PICTURE_PARAMETERS) {
    local tap_table tables[PASSES];
    local uint4 staging[STAGING_SIZE];
    local source found_source;
    const picture *p = OWN_PICTURE;
    const tile_place tile = first_tile(p);
    const bool is_shown = shows_picture(p, tile);
    if (is_shown) tabulate(tables, p, tile);
    // Picking the source's buffers takes many instructions, so one work-item does it for all.
    if (item_in_group() == GROUP_ITEMS - 1) found_source = source_of((source_buffers){{SOURCE_ARGUMENTS}}, p);
    barrier(CLK_LOCAL_MEM_FENCE);

    source in = found_source;
    in.levels = parameters.levels;
    target out;
    find_target(&out, out_buffer, p, tile, staging);
    const int column = get_local_id(0) * LANES;
    NO_UNROLL for (int top = 0; top < p->tile_height && tile.top + top < out.rows.end; top += GROUP_Y) {
        const int row = top + get_local_id(1);
        floats sums = {{0}};
        if (is_shown) sums = gather_pixels(&in, p, tables, row);
        const ints samples = convert_filtered(sums, p, &parameters, tile, column, row);
        write_pixels(&out, &samples, tile.left + column, tile.top + row);
    }
}
