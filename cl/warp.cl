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

// The pixels along the longer side of an output's chroma sample.
enum { CHROMA_SPAN = MAX(OUT_SUB_X, OUT_SUB_Y) };

// Even where the picture is not shrunk, the output's chroma samples may lie further apart than what they are made of.
INLINE bool may_widen(const picture *p, bool for_chroma) {
    return p->antialiases || for_chroma && (!CHROMA_DIRECT || CHROMA_SPAN > MIN(IN_SUB_X, IN_SUB_Y));
}

// For the vector of pixels at column x of row y, or with `for_chroma` for the chroma samples that cover them.
INLINE sources find_sources(const picture *p, int x, int y, bool for_chroma) {
    const int span_x = for_chroma ? OUT_SUB_X : 1, span_y = for_chroma ? OUT_SUB_Y : 1;
    points own = {(float)x + to_vfloat(lane_numbers() & -span_x), (vfloat)y};
    if (for_chroma) own = (points){own.x + OUT_SITE_X, own.y + OUT_SITE_Y};
    // Where an odd side leaves samples beyond the frame's edge, they repeat the last pixel.
    if (OUT_SUB_X > 1) own = (points){fmin(own.x, p->out.width - 1.0f), fmin(own.y, p->out.height - 1.0f)};

    sources found = {source_positions(&p->map, own), {(vfloat)1.0f, (vfloat)1.0f}};
    if (!may_widen(p, for_chroma)) return found;
    points squares = {(vfloat)0.0f, (vfloat)0.0f};
    NO_UNROLL for (int down = 0; down < 2; down++) {
        const points neighbour = {own.x + (float)(down ? 0 : span_x), own.y + (float)(down ? span_y : 0)};
        const points next = source_positions(&p->map, neighbour);
        squares.x = multiply_add(next.x - found.at.x, next.x - found.at.x, squares.x);
        squares.y = multiply_add(next.y - found.at.y, next.y - found.at.y, squares.y);
    }
    const float most = p->antialiases ? MAXFLOAT : CHROMA_SPAN;
    return (sources){found.at, {limited(sqrt(squares.x), most), limited(sqrt(squares.y), most)}};
}

// The chroma samples from the picture's edge within which `bilinear` may not be used, since it does not check its taps.
enum { UNCHECKED_MARGIN = 2 };

// Whether positions lie within the picture, and `margin` of the input's chroma samples away from its edge.
INLINE vint is_within(const picture *p, points at, int margin) {
    const float across = margin * IN_SUB_X, down = margin * IN_SUB_Y;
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
    const int full_size = wanted & ones(IN_CHANNELS) & ~subsampled;
    const int with_alpha = full_size && ALPHA_WEIGHTED ? full_size | ALPHA_CHANNEL : full_size;
    const sample_grid pixels = {with_alpha, false, p->columns, p->rows, for_chroma ? p->chroma_filter : p->filter};
    const sample_grid chroma = {subsampled, true, in_chroma(p->columns, IN_SUB_X, INT_MAX),
                                in_chroma(p->rows, IN_SUB_Y, in->chroma_rows), p->chroma_filter};

    const bool is_inside = all(is_within(p, found.at, UNCHECKED_MARGIN)), widens = may_widen(p, for_chroma);
    const bool chroma_takes_bilinear = is_inside && is_bilinear(&chroma, found.footprint, widens);
    floats filtered = {{0}};
    vint is_shown = -1;
    if (chroma_takes_bilinear && is_bilinear(&pixels, found.footprint, widens)) {
        // Nearly every vector comes here. With no test between them, all its loads wait for memory together.
        filter_grid(&filtered, in, &pixels, found.at, found.footprint, WITH_BILINEAR);
        filter_grid(&filtered, in, &chroma, found.at, found.footprint, WITH_BILINEAR);
    } else {
        is_shown = is_within(p, found.at, 0);
        // The border's lanes must not widen the filter for the others.
        const points footprint = {is_shown ? found.footprint.x : 0.0f, is_shown ? found.footprint.y : 0.0f};
        const bool only_pixels_widen = pixels.channels && chroma_takes_bilinear;
        if (any(is_shown)) {
            filter_grid(&filtered, in, &pixels, found.at, footprint, WITH_ANY_FILTER);
            filter_grid(&filtered, in, &chroma, found.at, footprint, only_pixels_widen ? WITH_BILINEAR : WITH_ANY_FILTER);
        }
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
