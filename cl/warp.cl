// The warp kernel. For each output sample it finds the source position (warp_map.cl), filters the input there
// (warp_sample.cl), and runs the colour steps. A subsampled output's chroma samples are made the same way, each at its
// own position. Each row of work-items takes one row of blocks, which chroma_down.cl explains.
//
// The host defines what filtering.cl lists, and:
//   OUT_SITE_X, OUT_SITE_Y   how far a chroma sample lies past the first pixel that it covers
//   CHROMA_DIRECT            1 if the output's luma needs only the input's, and its chroma likewise

// This is `WarpParameters` in src/ops/convert/warp/parameters.rs.
typedef struct {
    frame_layout in, out;
    warp_map map;
    // The part of the input frame that is the picture. The map leads to the frame's own coordinates.
    range columns, rows;
    // The filter for luma and RGB, and that for chroma.
    int filter, chroma_filter;
    // Whether filters are widened where the picture is shrunk.
    int antialiases;
} picture;

// A CPU finds the sources of this many vectors before it filters any. Each vector's arithmetic is one long chain, and
// short loops let it work on several chains at once.
enum { VECTORS_AT_ONCE = ON_CPU ? 8 : 1 };

// Where some output samples come from, and how far the step to a neighbouring sample reaches along each axis of the input.
typedef struct { points at, footprint; } sources;

// For the vector of pixels at column x of row y, or with `for_chroma` for the chroma samples that cover them.
INLINE sources find_sources(const picture *p, int x, int y, bool for_chroma) {
    const int span_x = for_chroma ? OUT_SUB_X : 1, span_y = for_chroma ? OUT_SUB_Y : 1;
    points own = {(float)x + to_vfloat(lane_numbers() & -span_x), (vfloat)y};
    if (for_chroma) own = (points){own.x + OUT_SITE_X, own.y + OUT_SITE_Y};
    // Where an odd side leaves samples beyond the frame's edge, they repeat the last pixel.
    if (OUT_SUB_X > 1) own = (points){fmin(own.x, p->out.width - 1.0f), fmin(own.y, p->out.height - 1.0f)};

    sources found = {source_positions(&p->map, own), {(vfloat)span_x, (vfloat)span_y}};
    if (!p->antialiases) return found;
    points squares = {(vfloat)0.0f, (vfloat)0.0f};
    NO_UNROLL for (int down = 0; down < 2; down++) {
        const points next = source_positions(&p->map, (points){own.x + (float)!down, own.y + (float)down});
        squares.x = multiply_add(next.x - found.at.x, next.x - found.at.x, squares.x);
        squares.y = multiply_add(next.y - found.at.y, next.y - found.at.y, squares.y);
    }
    return (sources){found.at, {sqrt(squares.x) * (float)span_x, sqrt(squares.y) * (float)span_y}};
}

// Whether positions lie within the picture, and at least so many chroma samples from its edge.
INLINE vint is_within(const picture *p, points at, int samples) {
    const float across = samples * IN_SUB_X, down = samples * IN_SUB_Y;
    return at.x >= p->columns.first - 0.5f + across && at.x < p->columns.end - 0.5f - across &&
           at.y >= p->rows.first - 0.5f + down && at.y < p->rows.end - 0.5f - down;
}

INLINE range in_chroma(range pixels, int factor, int available) {
    return (range){min(pixels.first / factor, available - 1), min((pixels.end + factor - 1) / factor, available)};
}

INLINE CONVERTED make_samples(const source *in, const picture *p, sources found, const step_context *context,
                              bool for_chroma) {
    const int wanted = !CHROMA_DIRECT ? ALL_CHANNELS : for_chroma ? CHROMA_CHANNELS : ALL_CHANNELS - CHROMA_CHANNELS;
    const int subsampled = IN_SUB_X > 1 ? wanted & CHROMA_CHANNELS : 0;
    const int full_size = wanted & ones(IN_CHANNELS) & ~subsampled, weights = (full_size && ALPHA_WEIGHTED) * ALPHA_CHANNEL;
    const sample_grid pixels = {full_size | weights, false, p->columns, p->rows, for_chroma ? p->chroma_filter : p->filter};
    const sample_grid chroma = {subsampled, true, in_chroma(p->columns, IN_SUB_X, INT_MAX),
                                in_chroma(p->rows, IN_SUB_Y, in->chroma_rows), p->chroma_filter};

    // Nearly every vector is well within the picture and needs no wider filter. It then takes no further test, so that
    // all its loads wait for memory together.
    const bool may_widen = for_chroma || p->antialiases, is_inside = all(is_within(p, found.at, 2));
    const bool is_chroma_bilinear = is_inside && is_bilinear(&chroma, found.footprint, may_widen);
    floats filtered = {{0}};
    vint is_shown = -1;
    if (is_chroma_bilinear && is_bilinear(&pixels, found.footprint, may_widen)) {
        filter_grid(&filtered, in, &pixels, found.at, found.footprint, true);
        filter_grid(&filtered, in, &chroma, found.at, found.footprint, true);
    } else if (any(is_shown = is_within(p, found.at, 0))) {
        // The border's lanes must not widen the filter for the others.
        const points footprint = {is_shown ? found.footprint.x : 0.0f, is_shown ? found.footprint.y : 0.0f};
        filter_grid(&filtered, in, &pixels, found.at, footprint, false);
        filter_grid(&filtered, in, &chroma, found.at, footprint, pixels.channels && is_chroma_bilinear);
    }
    const CONVERTED samples = STEPS(filtered, context);
    return is_inside ? samples : with_border(samples, is_shown, context);
}

// Makes `count` vectors of row y, from column x on.
INLINE void make_vectors(CONVERTED *made, int count, const source *in, const picture *p,
                         const colour_parameters *parameters, int x, int y, bool for_chroma) {
    sources found[VECTORS_AT_ONCE];
    NO_UNROLL for (int i = 0; i < count; i++) found[i] = find_sources(p, x + i * LANES, y, for_chroma);
    NO_UNROLL for (int i = 0; i < count; i++) {
        const step_context context = {parameters, x + i * LANES, y};
        made[i] = make_samples(in, p, found[i], &context, for_chroma);
    }
}

INLINE void make_blocks(const source *in, const target *out, const picture *p, const colour_parameters *parameters,
                        int x, int top) {
    const int count = ON_CPU ? min((out->width - x + LANES - 1) / LANES, (int)VECTORS_AT_ONCE) : 1;
    CONVERTED pixels[VECTORS_AT_ONCE];
#if OUT_SUB_X > 1
    floats chroma[VECTORS_AT_ONCE];
    make_vectors(chroma, count, in, p, parameters, x, top, true);
    NO_UNROLL for (int row = 0; row < BLOCK_ROWS; row++) {
        make_vectors(pixels, count, in, p, parameters, x, top + row, false);
        NO_UNROLL for (int i = 0; i < count; i++) {
            const floats joined = {{pixels[i].c[0], chroma[i].c[1], chroma[i].c[2], pixels[i].c[3]}};
            write_subsampled(out, joined, parameters, x + i * LANES, top, row, 0);
        }
    }
#else
    make_vectors(pixels, count, in, p, parameters, x, top, false);
    NO_UNROLL for (int i = 0; i < count; i++) write_pixels(out, pixels + i, x + i * LANES, top);
#endif
}

// A list's pictures all have one size, and each takes `groups_down` rows of work-groups.
#if LISTED
KERNEL warp(SOURCE_PARAMETERS, global uchar *out_buffer, colour_parameters parameters, int groups_down,
            global const picture *restrict pictures) {
    const picture p = pictures[(uint)get_group_id(1) / groups_down];
    const int block = (uint)get_group_id(1) % groups_down * GROUP_Y + get_local_id(1);
#else
KERNEL warp(SOURCE_PARAMETERS, global uchar *out_buffer, colour_parameters parameters, picture p) {
    const int block = get_global_id(1);
#endif
    local uint4 staging[STAGING_SIZE];
    source in = source_in((source_buffers){{SOURCE_ARGUMENTS}}, p.in);
    in.levels = parameters.levels;
    const target out = target_in(out_buffer, p.out, (range){0, p.out.height}, staging);
    const range columns = own_columns(out.width);
    NO_UNROLL for (int x = columns.first; x < columns.end; x += VECTORS_AT_ONCE * LANES) {
        make_blocks(&in, &out, &p, &parameters, x, block * BLOCK_ROWS);
        if (!ON_CPU) break;
    }
}
