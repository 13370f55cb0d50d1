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

// The source positions, and with `antialiases` how far each moves along the input's axes for one pixel of the output.
INLINE points find_sources(const picture *p, points at, points *steps) {
    points found, squares = {(vfloat)0.0f, (vfloat)0.0f};
    NO_UNROLL for (int i = 0; i < (p->antialiases ? 3 : 1); i++) {
        const points from = source_positions(&p->map, (points){at.x + (float)(i == 1), at.y + (float)(i == 2)});
        if (i == 0) {
            found = from;
        } else {
            squares.x = multiply_add(from.x - found.x, from.x - found.x, squares.x);
            squares.y = multiply_add(from.y - found.y, from.y - found.y, squares.y);
        }
    }
    *steps = (points){(vfloat)1.0f, (vfloat)1.0f};
    if (p->antialiases) *steps = (points){sqrt(squares.x), sqrt(squares.y)};
    return found;
}

INLINE vint is_within(vfloat at, range r) { return at >= r.first - 0.5f && at < r.end - 0.5f; }

INLINE range in_chroma(range pixels, int factor, int available) {
    return (range){min(pixels.first / factor, available - 1), min((pixels.end + factor - 1) / factor, available)};
}

// The vector of pixels that the context names, or with `for_chroma` the chroma samples that cover them.
INLINE CONVERTED make_samples(const source *in, const picture *p, const step_context *context, bool for_chroma) {
    const int span_x = for_chroma ? OUT_SUB_X : 1, span_y = for_chroma ? OUT_SUB_Y : 1;
    // Samples beyond the frame's edge repeat the last pixel.
    const vfloat x = (float)context->x + to_vfloat(lane_numbers() & -span_x) + (for_chroma ? OUT_SITE_X : 0.0f);
    const float y = min(context->y + (for_chroma ? OUT_SITE_Y : 0.0f), p->out.height - 1.0f);
    points footprint;
    const points at = find_sources(p, (points){OUT_SUB_X > 1 ? fmin(x, p->out.width - 1.0f) : x, (vfloat)y}, &footprint);
    const vint is_shown = is_within(at.x, p->columns) && is_within(at.y, p->rows);

    floats filtered = {{0}};
    if (any(is_shown)) {
        const bool may_widen = for_chroma || p->antialiases;
        if (may_widen) footprint.x = is_shown ? footprint.x * (float)span_x : 0.0f;
        if (may_widen) footprint.y = is_shown ? footprint.y * (float)span_y : 0.0f;
        const int wanted = !CHROMA_DIRECT ? ALL_CHANNELS : for_chroma ? CHROMA_CHANNELS : ALL_CHANNELS - CHROMA_CHANNELS;
        const int subsampled = IN_SUB_X > 1 ? wanted & CHROMA_CHANNELS : 0, full_size = wanted & ones(IN_CHANNELS) & ~subsampled;
        const sample_grid pixels = {full_size | (full_size && ALPHA_WEIGHTED) * ALPHA_CHANNEL, false, p->columns, p->rows};
        const sample_grid chroma = {subsampled, true, in_chroma(p->columns, IN_SUB_X, INT_MAX),
                                    in_chroma(p->rows, IN_SUB_Y, in->chroma_rows)};
        filter_grid(&filtered, in, pixels, at, footprint, may_widen, for_chroma ? p->chroma_filter : p->filter);
        filter_grid(&filtered, in, chroma, at, footprint, may_widen, p->chroma_filter);
    }
    const CONVERTED samples = STEPS(filtered, context);
    return all(is_shown) ? samples : with_border(samples, is_shown, context);
}

INLINE void make_block(const source *in, const target *out, const picture *p, const colour_parameters *parameters,
                       int x, int top) {
#if OUT_SUB_X > 1
    const step_context first_row = {parameters, x, top};
    const floats chroma = make_samples(in, p, &first_row, true);
    NO_UNROLL for (int i = 0; i < BLOCK_ROWS; i++) {
        const step_context context = {parameters, x, top + i};
        floats pixels = make_samples(in, p, &context, false);
        UNROLL for (int c = 1; c <= 2; c++) pixels.c[c] = chroma.c[c];
        write_subsampled(out, pixels, parameters, x, top, i, 0);
    }
#else
    const step_context context = {parameters, x, top};
    const ints samples = make_samples(in, p, &context, false);
    write_pixels(out, &samples, x, top);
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
    NO_UNROLL for (int x = columns.first; x < columns.end; x += LANES) {
        make_block(&in, &out, &p, &parameters, x, block * BLOCK_ROWS);
        if (!ON_CPU) break;
    }
}
