// The parts of the resize kernel that a CPU and a GPU share: which tile a work-group makes, how input samples are
// read for the filters, and how a finished tile is converted and written. resize_taps.cl has the overview.
//
// The host defines what filtering.cl lists, and:
//   CHROMA_DIRECT             1 if chroma is filtered straight to the output's chroma samples, as from NV12 to I420.
//                             0 if it is filtered to every pixel, because the colour steps mix it with luma.
//   TILE_WIDTH, TILE_HEIGHT   the size of the largest tile
//   TILE_MEMORY               the address space that holds it
//   CAN_SLICE                 0 if every work-group's task is MAKE_TILE
//   GATHERS                   1 for the kernel of resize_gather.cl
//   LISTED                    0 if the launch has one picture, as an argument. 1 if it has a list, in a buffer.

// What a work-group does for its tile. Nearly always that is all of it. But where a few output pixels come from very
// many input pixels, one group would be too slow. The tile's input is then cut into slices: a first launch has one
// group filter each slice, and a second launch adds their sums and writes the tile.
enum { MAKE_TILE, FILTER_SLICE, ADD_SLICES };

// Rows of `across` tiles each, the first of which has its corner at this output pixel.
typedef struct { int left, top, across; } tile_grid;

// One picture of a launch. An interlaced frame is two pictures, one for each field, and the rows of their tiles and
// axes are counted within the field. This is `PictureParameters` in src/ops/convert/resize/parameters.rs.
typedef struct {
    frame_layout in, out;
    // The output's x and y in each pass. Its x follows the input's x, or its y if the picture is rotated by a quarter.
    axis axes[2][2];
    // The rectangle of the output frame that shows the source. The border is all the rest.
    range shown_columns, shown_rows;
    // The rows of the output frame that this launch makes.
    range rows;
    int swaps_axes, field;

    int task;
    // The picture's work-groups are numbered from this, row by row of tiles.
    int first_group;
    int tile_width, tile_height;
    // A CPU's work-group makes this many tiles, one below the other.
    int tiles_per_group;
    // The tiles that this launch's groups take. For FILTER_SLICE these are just the sliced ones, and otherwise all.
    tile_grid tiles;
    // The tiles that have sums in `slice_sums`. Those that are all border need none.
    tile_grid sliced_tiles;
    // How many slices a tile has along each axis of the output, and where in `slice_sums` this picture's sums begin.
    int slices_x, slices_y, first_sum;
} picture_parameters;

// A list's pictures are read where they lie. A copy would take a hundred of a GPU's registers.
#if LISTED
typedef global picture_parameters picture;
#else
typedef picture_parameters picture;
#endif

INLINE int task_of(const picture *p) { return CAN_SLICE ? p->task : MAKE_TILE; }

#if LISTED
// The buffer starts with the picture's number for each work-group. The pictures follow, from byte `first_picture` on.
#define PICTURE_PARAMETERS global const int *restrict picture_list, int first_picture
#define OWN_PICTURE (const picture *)((global const uchar *)picture_list + first_picture) + picture_list[get_group_id(0)]
#else
#define PICTURE_PARAMETERS picture only_picture
#define OWN_PICTURE &only_picture
#endif

enum {
    GROUP_ITEMS = GROUP_X * GROUP_Y,
    // The filters run once for each pass. Subsampled chroma has other taps than luma, and so gets a pass of its own.
    HAS_CHROMA_PASS = IN_SUB_X > 1 || CHROMA_DIRECT,
    FULL_SIZE_PASS = 0,
    CHROMA_PASS = 1,
    PASSES = 1 + HAS_CHROMA_PASS,
};

INLINE int item_in_group(void) { return get_local_id(1) * GROUP_X + get_local_id(0); }

// The channels that a pass filters. Where colour is weighted by alpha, each pass also needs the sum of those weights.
INLINE int channels_of(int pass) {
    if (pass == CHROMA_PASS) return CHROMA_CHANNELS | ALPHA_WEIGHTED * ALPHA_CHANNEL;
    return ones(IN_CHANNELS) - HAS_CHROMA_PASS * CHROMA_CHANNELS;
}

// How many of a pass's channels come before channel c.
INLINE int rank_in(int pass, int c) { return popcount(channels_of(pass) & ((1 << c) - 1)); }

// A tile holds a float for each sample. Its planes lie in this order, and those that a format lacks take no room:
//
//   channel 0       FULL_PLANE floats
//   channels 1, 2   CHROMA_PLANE each. That is smaller only under CHROMA_DIRECT, so for G and B it equals FULL_PLANE.
//   chroma's alpha  CHROMA_PLANE: the weights by which the chroma pass's sums are divided
//   alpha           FULL_PLANE
//
// A plane has ROWS_ABOVE rows of margin and then the tile's rows. A row is `| MARGIN_X | the tile | a spare vector |`,
// and its length is the pitch. The margins are for the filter of chroma_down.cl, which reaches left and up. The spare
// vector keeps a column's floats in different banks of a GPU's local memory.
enum {
    MARGIN_X = DOWN_X == COSITED ? LANES : 0,
    CHROMA_SUB_X = CHROMA_DIRECT ? OUT_SUB_X : 1,
    CHROMA_SUB_Y = CHROMA_DIRECT ? OUT_SUB_Y : 1,
    MOST_COLUMNS = MARGIN_X + TILE_WIDTH,
    MOST_ROWS = ROWS_ABOVE + TILE_HEIGHT,
    FULL_PITCH = MOST_COLUMNS + LANES,
    CHROMA_PITCH = (MOST_COLUMNS / CHROMA_SUB_X + LANES - 1) / LANES * LANES + LANES,
    FULL_PLANE = FULL_PITCH * MOST_ROWS,
    CHROMA_PLANE = CHROMA_PITCH * MOST_ROWS / CHROMA_SUB_Y,
    CHROMA_PLANES = IN_CHANNELS < 3 ? 0 : 2 + (HAS_CHROMA_PASS && ALPHA_WEIGHTED),
    TILE_FLOATS = (IN_CHANNELS == 4 ? 2 : 1) * FULL_PLANE + CHROMA_PLANES * CHROMA_PLANE,
};

INLINE int pitch_of(int pass) { return pass == CHROMA_PASS ? CHROMA_PITCH : FULL_PITCH; }

// Where a pass puts channel c.
INLINE int plane_start(int pass, int c) {
    if (c == 3 && pass == FULL_SIZE_PASS) return FULL_PLANE + CHROMA_PLANES * CHROMA_PLANE;
    return c == 0 ? 0 : FULL_PLANE + (c - 1) * CHROMA_PLANE;
}

// The tile that a work-group is making.
typedef struct {
    // The output pixel at its corner, past the margin.
    int left, top;
    // The slice of it that this group filters, along each axis. Both are 0 if the tile is not sliced.
    int slice_x, slice_y;
} tile_place;

INLINE tile_place first_tile(const picture *p) {
    uint number = get_group_id(0) - p->first_group, slice_x = 0, slice_y = 0;
    if (task_of(p) == FILTER_SLICE) {
        slice_x = number % p->slices_x;
        slice_y = number / p->slices_x % p->slices_y;
        number /= p->slices_x * p->slices_y;
    }
    const uint row = number / p->tiles.across, column = number - row * p->tiles.across;
    const int top = p->tiles.top + row * p->tiles_per_group * p->tile_height;
    return (tile_place){p->tiles.left + column * p->tile_width, top, slice_x, slice_y};
}

INLINE bool shows_picture(const picture *p, tile_place tile) {
    return tile.left - MARGIN_X < p->shown_columns.end && tile.left + p->tile_width > p->shown_columns.first &&
           (tile.top - ROWS_ABOVE) * FIELDS < p->shown_rows.end &&
           (tile.top + p->tile_height) * FIELDS > p->shown_rows.first;
}

// One axis of the tile in one pass.
typedef struct {
    axis axis;
    // The output samples that the tile holds, margin included.
    range samples;
    // This work-group filters part number `slice` of their input, which is cut into `slices` even parts.
    int slice, slices;
} tile_axis;

// This work-group's part of the input samples that the tile takes along an axis. It may be empty.
INLINE range own_slice(const tile_axis *a, range inputs) {
    if (!CAN_SLICE || a->slices == 1) return inputs;
    const int each = (count_of(inputs) + a->slices - 1) / a->slices, first = inputs.first + a->slice * each;
    return (range){min(first, inputs.end), min(first + each, inputs.end)};
}

INLINE tile_axis columns_of(const picture *p, tile_place tile, int pass) {
    const int factor = pass == CHROMA_PASS ? CHROMA_SUB_X : 1, end = min(tile.left + p->tile_width, p->out.width);
    const range samples = {(tile.left - MARGIN_X) / factor, (end + factor - 1) / factor};
    return (tile_axis){p->axes[pass][0], samples, tile.slice_x, p->slices_x};
}

INLINE tile_axis rows_of(const picture *p, tile_place tile, int pass) {
    const int factor = pass == CHROMA_PASS ? CHROMA_SUB_Y : 1;
    // The frame's last block is made whole, with copies of its last row.
    const int frame_end = (max(rows_in_field(p->out.height, p->field), tile.top + 1) + BLOCK_ROWS - 1) & -BLOCK_ROWS;
    const range samples = {(tile.top - ROWS_ABOVE) / factor, min(tile.top + p->tile_height, frame_end) / factor};
    return (tile_axis){p->axes[pass][1], samples, tile.slice_y, p->slices_y};
}

// A vector of the samples that a pass filters, from sample x on in row y of the picture's source field.
INLINE floats read_for_filter(const source *in, const picture *p, int pass, int x, int y) {
    ints read = {{0}};
    const int field = FIELDS == 1 ? 0 : p->axes[pass][1].source_field;
    const int frame_y = y * FIELDS + field;
    if (IN_SUB_X == 1) {
        read = read_pixels(in, x, frame_y);
    } else if (pass == FULL_SIZE_PASS) {
        read_lanes(&read, in, channels_of(pass), x, frame_y, every_pixel());
    } else {
        read_lanes(&read, in, CHROMA_CHANNELS, x * IN_SUB_X, frame_y, (sampling){IN_SUB_X, 0, 1});
        // A chroma sample weighs as much as the pixels that it covers together.
        UNROLL for (int i = 0; i < ALPHA_WEIGHTED * IN_SUB_X * IN_SUB_Y; i++) {
            const int column = i % IN_SUB_X, row = (y * IN_SUB_Y + i / IN_SUB_X) * FIELDS + field;
            ints alpha;
            read_lanes(&alpha, in, ALPHA_CHANNEL, x * IN_SUB_X, min(row, in->height - 1), (sampling){IN_SUB_X, column, 1});
            read.c[3] += (x + lane_numbers()) * IN_SUB_X + column < in->width ? alpha.c[3] : 0;
        }
    }
    return decode(in, read);
}

INLINE void add_weighted(floats *sum, floats samples, float weight, int pass) {
    UNROLL for (int c = 0; c < IN_CHANNELS; c++)
        if (has_channel(channels_of(pass), c)) sum->c[c] = multiply_add(samples.c[c], (vfloat)weight, sum->c[c]);
}

// FILTER_SLICE copies its tile to `slice_sums`, and ADD_SLICES fills its tile with the sum of those copies.
// A copy has room for 4 channels in each pass, each as large as the tile with its margin.
INLINE void exchange_slice_sums(TILE_MEMORY float *sums, global float *slice_sums, const picture *p, tile_place tile) {
    const int slices = p->slices_x * p->slices_y, plane_floats = (MARGIN_X + p->tile_width) * (ROWS_ABOVE + p->tile_height);
    const int copy_floats = 4 * PASSES * plane_floats;
    const tile_grid grid = p->sliced_tiles;
    const int number = (tile.top - grid.top) / p->tile_height * grid.across + (tile.left - grid.left) / p->tile_width;
    global float *copies = slice_sums + p->first_sum + (long)number * slices * copy_floats;
    UNROLL for (int pass = 0; pass < PASSES; pass++) {
        const int columns = count_of(columns_of(p, tile, pass).samples), rows = count_of(rows_of(p, tile, pass).samples);
        NO_UNROLL for (int i = item_in_group(); i < 4 * columns * rows; i += GROUP_ITEMS) {
            const int c = i % 4, cell = i / 4, row = cell / columns;
            if (!has_channel(channels_of(pass), c)) continue;
            TILE_MEMORY float *in_tile = sums + plane_start(pass, c) + row * pitch_of(pass) + cell - row * columns;
            global float *in_copy = copies + 4 * pass * plane_floats + i;
            if (task_of(p) == FILTER_SLICE) {
                in_copy[(tile.slice_y * p->slices_x + tile.slice_x) * copy_floats] = *in_tile;
            } else {
                float sum = 0.0f;
                for (int slice = 0; slice < slices; slice++) sum += in_copy[slice * copy_floats];
                *in_tile = sum;
            }
        }
    }
}

// The sums of one channel for the vector of pixels at a column and row of the tile, counted past the margin.
INLINE vfloat sums_at(TILE_MEMORY const float *sums, int pass, int c, int column, int row) {
    const int factor_x = pass == CHROMA_PASS ? CHROMA_SUB_X : 1, factor_y = pass == CHROMA_PASS ? CHROMA_SUB_Y : 1;
    TILE_MEMORY const float *from =
        sums + plane_start(pass, c) + (row + ROWS_ABOVE) / factor_y * pitch_of(pass) + (column + MARGIN_X) / factor_x;
    if (factor_x == 1) return *(TILE_MEMORY const vfloat *)from;
    float_lanes covering;
    UNROLL for (int i = 0; i < LANES; i++) covering.lane[i] = from[i / factor_x];
    return covering.all;
}

INLINE floats filtered_pixels(TILE_MEMORY const float *sums, int column, int row) {
    floats pixels = {{0}};
    UNROLL for (int c = 0; c < IN_CHANNELS; c++) {
        const int pass = HAS_CHROMA_PASS && is_chroma(c) ? CHROMA_PASS : FULL_SIZE_PASS;
        pixels.c[c] = sums_at(sums, pass, c, column, row);
        if (ALPHA_WEIGHTED) pixels.c[c] = unweighted(pixels.c[c], sums_at(sums, pass, 3, column, row), c);
    }
    return pixels;
}

// Runs the colour steps on the filtered vector at a column and row of the tile, and puts the border in the lanes
// that have it. The sums of a tile that is all border, and those beyond the frame's edge, were never set. What the
// steps make of them is replaced here or not stored.
INLINE CONVERTED convert_filtered(floats filtered, const picture *p, const colour_parameters *parameters,
                                  tile_place tile, int column, int row) {
    const step_context context = {parameters, tile.left + column, (tile.top + row) * FIELDS + p->field};
    CONVERTED pixels = STEPS(filtered, &context);
    const int y = clamp(context.y, 0, p->out.height - 1);
    const range shown = {p->shown_columns.first,
                         y >= p->shown_rows.first && y < p->shown_rows.end ? p->shown_columns.end : 0};
    if (context.x < shown.first || context.x + LANES > shown.end) {
        const vint x = max(context.x + lane_numbers(), (vint)0);
        pixels = with_border(pixels, x >= shown.first && x < shown.end, &context);
    }
    return pixels;
}

// This and the next function copy the layout before passing it on, which NVIDIA's compiler would do byte by byte.
INLINE source source_of(source_buffers buffers, const picture *p) {
    const frame_layout layout = p->in;
    return source_in(buffers, layout);
}

// The output frame, cut off at the tile's right and lower edges so that the writer stores nothing beyond them.
// A group that filters a slice has no rows to write at all.
// It is not returned, because Oclgrind cannot run what the compiler makes of that.
INLINE void find_target(target *out, global uchar *out_buffer, const picture *p, tile_place tile, local void *staging) {
    const frame_layout layout = p->out;
    const range rows = p->rows;
    *out = target_in(out_buffer, layout, rows, staging);
    out->width = min(out->width, tile.left + p->tile_width);
    out->rows.end = task_of(p) == FILTER_SLICE ? 0 : min(out->rows.end, (tile.top + p->tile_height) * FIELDS);
}

// write_columns() converts and writes a range of the tile's columns, in the block that starts at the tile's `row`.
#if OUT_SUB_X > 1
INLINE void convert_block(converted_block *to, TILE_MEMORY const float *sums, const picture *p,
                          const colour_parameters *parameters, tile_place tile, int column, int row) {
    floats rows[ROWS_ABOVE + BLOCK_ROWS];
    UNROLL for (int i = -ROWS_ABOVE; i < BLOCK_ROWS; i++)
        rows[ROWS_ABOVE + i] =
            convert_filtered(filtered_pixels(sums, column, row + i), p, parameters, tile, column, row + i);
    filter_chroma_vertically(to, rows, p->out.width - tile.left - column);
    keep_luma_and_alpha(to, rows, p->out.width - tile.left - column);
}

INLINE void write_columns(const target *out, TILE_MEMORY const float *sums, const picture *p,
                          const colour_parameters *parameters, tile_place tile, range columns, int row) {
    converted_block left = {0}, block;
    if (DOWN_X == COSITED) convert_block(&left, sums, p, parameters, tile, columns.first - LANES, row);
    for (int column = columns.first; column < columns.end; column += LANES) {
        convert_block(&block, sums, p, parameters, tile, column, row);
        write_block(out, &left, &block, parameters, tile.left + column, tile.top + row, p->field);
        left = block;
    }
}
#else
INLINE void write_columns(const target *out, TILE_MEMORY const float *sums, const picture *p,
                          const colour_parameters *parameters, tile_place tile, range columns, int row) {
    for (int column = columns.first; column < columns.end; column += LANES) {
        const ints samples = convert_filtered(filtered_pixels(sums, column, row), p, parameters, tile, column, row);
        write_pixels(out, &samples, tile.left + column, (tile.top + row) * FIELDS + p->field);
    }
}
#endif
