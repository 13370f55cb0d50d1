// Blurs a picture with five taps each way, and may halve it.
//
// DECIMATE       2 keeps the blur at even samples, 1 at all
// SHARES_EDGES   1: the columns outside a span come from the neighbouring work-items, where those have them

#define INPUT_ROWS ((ROWS - 1) * DECIMATE + 5)
#define FIVE_TAPS(type, TAP)                                                                       \
    WEIGH(type, TAP(0), 6, WEIGH(type, TAP(-1) + TAP(1), 4, TAP(-2) + TAP(2)))

// The columns under one output vector, even and odd ones apart, and two more on either side.
typedef struct { vsum phase[DECIMATE]; SUM outside[4]; } span;

INLINE bool has_neighbour(const source *in, bool is_left, int end) {
    return SHARES_EDGES && (is_left ? get_local_id(0) > 0 : get_local_id(0) < GROUP_X - 1 && end < in->width);
}

INLINE void read_spans(span *spans, const source *in, int first, int end, int y) {
    y = mirrored(y, in->height);
#if PACKING == INTERLEAVED
    in_cells cells;
    load_cells(&cells, in, 0, first, y, LANES * DECIMATE);
    UNROLLED (int i = 0; i < SUMS * DECIMATE; i++)
        spans[i / DECIMATE].phase[i % DECIMATE] =
            as_vsum(SAMPLE_IN(WIDE(convert_uint)(cells.WIDE(by)[i]), 0));
#else
    UNROLLED (int i = 0; i < DECIMATE; i++) {
        ints pixels = {{0}};
        read_lanes(&pixels, in, ALL_CHANNELS, first, y, DECIMATE, i, 1);
        EACH_SUM(s) spans[s].phase[i] = terms_of(&pixels, s);
    }
#endif
    UNROLLED (int i = 0; i < 4; i++) {
        const int x = mirrored((i < 2 ? first : end) + i - 2, in->width);
        EACH_SUM(s) spans[s].outside[i] = 0;
        if (!has_neighbour(in, i < 2, end)) EACH_SUM(s) spans[s].outside[i] = term_at(in, s, x, y);
    }
}

INLINE span blur_down(span (*middle)[SUMS], int s) {
    span sum;
#define PHASE(row) middle[row][s].phase[i]
#define OUTSIDE(row) middle[row][s].outside[i]
    UNROLLED (int i = 0; i < DECIMATE; i++) sum.phase[i] = FIVE_TAPS(vsum, PHASE);
    UNROLLED (int i = 0; i < 4; i++) sum.outside[i] = FIVE_TAPS(SUM, OUTSIDE);
    return sum;
}

#if PACKING == INTERLEAVED
INLINE void take_apart(span *spans) {
    union { vsum vector[SUMS * DECIMATE]; SUM unit[SUMS * DECIMATE * LANES]; } row;
    UNROLLED (int i = 0; i < SUMS * DECIMATE; i++) row.vector[i] = spans[i / DECIMATE].phase[i % DECIMATE];
#define OF_CHANNEL(lane) row.unit[IN_OFFSET(s) + ((lane) * DECIMATE + i) * SUMS]
    EACH_SUM(s) UNROLLED (int i = 0; i < DECIMATE; i++) spans[s].phase[i] = LANEWISE(SUM, OF_CHANNEL);
}
#endif

#if SHARES_EDGES
// Halving needs two columns on the left and one on the right. The whole work-group must call this.
INLINE void share_edges(span *spans, local SUM (*edges)[3][GROUP_X], const source *in, int end) {
    const int item = get_local_id(0);
    EACH_SUM(s) UNROLLED (int i = 0; i < 3; i++)
        edges[s][i][item] = as_sum(lane_of(as_vint(spans[s].phase[i % 2]), i < 2 ? LANES - 1 : 0));
    barrier(CLK_LOCAL_MEM_FENCE);
    EACH_SUM(s) UNROLLED (int i = 0; i < 3; i++)
        if (has_neighbour(in, i < 2, end)) spans[s].outside[i] = edges[s][i][i < 2 ? item - 1 : item + 1];
}
#endif

// The row has `count` of the span's columns. The two outside on the right follow those.
INLINE vsum blur_across(span row, int count) {
    const SUM *left = row.outside, *right = row.outside + 2;
    vsum after = DECIMATE == 2 ? (vsum)right[0] : LANE_INDEX == 0 ? right[0] : right[1];
    if (count < LANES * DECIMATE) {
        UNROLLED (int i = 0; i < DECIMATE; i++) {
            const vint column = LANE_INDEX * DECIMATE + i;
            row.phase[i] = column < count ? row.phase[i] : column == count ? right[0] : right[1];
        }
        after = right[1];
    }
    const vsum at = row.phase[0];
#if DECIMATE == 2
#define ACROSS(by)                                                                                 \
    ((by) % 2 ? slide_sums(left[1], row.phase[1], after, ((by) - 1) / 2)                           \
              : slide_sums(left[0], at, after, (by) / 2))
#else
#define ACROSS(by) slide_sums(LANE_INDEX == LANES - 1 ? left[1] : left[0], at, after, by)
#endif
    return FIVE_TAPS(vsum, ACROSS);
}

KERNEL pyramid_down(FRAME_PARAMETERS) {
    const source in = SOURCE;
    DECLARE_TARGET(out);
#if SHARES_EDGES
    local SUM edges[GROUP_Y][ROWS][SUMS][3][GROUP_X];
#endif
    const int top = out.top + get_global_id(1) * ROWS;
    FOR_EACH_VECTOR(x, out.width) {
        const int first = WITHIN(x, out.width) * DECIMATE;
        const int end = min(first + LANES * DECIMATE, in.width);
        span rows[INPUT_ROWS][SUMS];
        UNROLLED (int i = 0; i < INPUT_ROWS; i++)
            read_spans(rows[i], &in, first, end, top * DECIMATE - 2 + i);
        UNROLLED (int i = 0; i < ROWS; i++) {
            span blurred[SUMS];
            EACH_SUM(s) blurred[s] = blur_down(&rows[i * DECIMATE + 2], s);
#if PACKING == INTERLEAVED
            take_apart(blurred);
#elif SHARES_EDGES
            share_edges(blurred, edges[get_local_id(1)][i], &in, end);
#endif
            vsum sums[SUMS];
            EACH_SUM(s) sums[s] = blur_across(blurred[s], end - first);
            const ints samples = samples_of(sums, 8);
            write_pixels(&out, &samples, x, top + i);
        }
    }
}
