// pyramid_down on a GPU: blurs a picture with five taps each way, and may halve it.
//
// The host defines:
//   DECIMATE       2 to keep the blur only at even samples, and 1 to keep it at all
//   SHARES_EDGES   1 if the columns just outside a span come from the neighbouring work-items, where those have them

enum { INPUT_ROWS = (ROWS - 1) * DECIMATE + 5 };

// As five_taps(), for single sums.
INLINE SUM five_single_taps(const SUM *v) { return WEIGH(SUM, v[2], 6, WEIGH(SUM, v[1] + v[3], 4, v[0] + v[4])); }

// The input columns under one output vector, with the even and the odd ones in separate phases if the picture is
// halved. `outside` has the two columns to their left and the two to their right.
typedef struct { vsum phase[DECIMATE]; SUM outside[4]; } span;

INLINE bool has_neighbour(const source *in, bool is_left, int end) {
    return SHARES_EDGES && (is_left ? get_local_id(0) > 0 : get_local_id(0) < GROUP_X - 1 && end < in->width);
}

INLINE void read_spans(span *spans, const source *in, int first, int end, int y) {
    y = mirrored(y, in->height);
    UNROLL for (int i = 0; i < DECIMATE; i++) {
        ints pixels = {{0}};
        read_lanes(&pixels, in, ALL_CHANNELS, first, y, (sampling){DECIMATE, i, 1});
        UNROLL for (int s = 0; s < SUMS; s++) spans[s].phase[i] = terms_of(&pixels, s);
    }
    UNROLL for (int i = 0; i < 4; i++) {
        const int x = mirrored((i < 2 ? first : end) + i - 2, in->width);
        UNROLL for (int s = 0; s < SUMS; s++) spans[s].outside[i] = 0;
        if (!has_neighbour(in, i < 2, end)) UNROLL for (int s = 0; s < SUMS; s++) spans[s].outside[i] = term_at(in, s, x, y);
    }
}

// Blurs sum s of five consecutive rows.
INLINE span blur_down(span (*rows)[SUMS], int s) {
    span blurred;
    UNROLL for (int i = 0; i < DECIMATE; i++) {
        vsum column[5];
        UNROLL for (int row = 0; row < 5; row++) column[row] = rows[row][s].phase[i];
        blurred.phase[i] = five_taps(column);
    }
    UNROLL for (int i = 0; i < 4; i++) {
        SUM column[5];
        UNROLL for (int row = 0; row < 5; row++) column[row] = rows[row][s].outside[i];
        blurred.outside[i] = five_single_taps(column);
    }
    return blurred;
}

#if SHARES_EDGES
// Halving needs two columns on the left and one on the right. The whole work-group must call this.
INLINE void share_edges(span *spans, local SUM (*edges)[3][GROUP_X], const source *in, int end) {
    const int item = get_local_id(0);
    UNROLL for (int s = 0; s < SUMS; s++) UNROLL for (int i = 0; i < 3; i++)
        edges[s][i][item] = as_sum(lane_of(as_vint(spans[s].phase[i % 2]), i < 2 ? LANES - 1 : 0));
    barrier(CLK_LOCAL_MEM_FENCE);
    UNROLL for (int s = 0; s < SUMS; s++) UNROLL for (int i = 0; i < 3; i++)
        if (has_neighbour(in, i < 2, end)) spans[s].outside[i] = edges[s][i][i < 2 ? item - 1 : item + 1];
}
#endif

// Only `count` of the span's columns lie within the frame. The two in `outside` on the right follow directly on those.
INLINE vsum blur_across(span row, int count) {
    const SUM *left = row.outside, *right = row.outside + 2;
    vsum after = DECIMATE == 2 ? (vsum)right[0] : lane_numbers() == 0 ? right[0] : right[1];
    if (count < LANES * DECIMATE) {
        UNROLL for (int i = 0; i < DECIMATE; i++) {
            const vint column = lane_numbers() * DECIMATE + i;
            row.phase[i] = column < count ? row.phase[i] : column == count ? right[0] : right[1];
        }
        after = right[1];
    }
    // The five taps of each output pixel are the row shifted by -2 to 2 columns.
    vsum shifted[5];
    UNROLL for (int by = -2; by <= 2; by++) {
#if DECIMATE == 2
        shifted[by + 2] = by % 2 ? slide_sums(left[1], row.phase[1], after, (by - 1) / 2)
                                 : slide_sums(left[0], row.phase[0], after, by / 2);
#else
        shifted[by + 2] = slide_sums(lane_numbers() == LANES - 1 ? left[1] : left[0], row.phase[0], after, by);
#endif
    }
    return five_taps(shifted);
}

KERNEL pyramid_down(SOURCE_PARAMETERS, global uchar *out_buffer, frame_pair frames) {
    local uint4 staging[STAGING_SIZE];
    const source in = source_in((source_buffers){{SOURCE_ARGUMENTS}}, frames.in);
    const target out = target_in(out_buffer, frames.out, frames.rows, staging);
#if SHARES_EDGES
    local SUM edges[GROUP_Y][ROWS][SUMS][3][GROUP_X];
#endif
    const int top = out.rows.first + get_global_id(1) * ROWS;
    const range columns = own_columns(out.width);
    for (int x = columns.first; x < columns.end; x += LANES) {
        const int first = readable_column(x, out.width) * DECIMATE;
        const int end = min(first + LANES * DECIMATE, in.width);
        span rows[INPUT_ROWS][SUMS];
        UNROLL for (int i = 0; i < INPUT_ROWS; i++)
            read_spans(rows[i], &in, first, end, top * DECIMATE - 2 + i);
        UNROLL for (int i = 0; i < ROWS; i++) {
            span blurred[SUMS];
            UNROLL for (int s = 0; s < SUMS; s++) blurred[s] = blur_down(&rows[i * DECIMATE], s);
#if SHARES_EDGES
            share_edges(blurred, edges[get_local_id(1)][i], &in, end);
#endif
            vsum sums[SUMS];
            UNROLL for (int s = 0; s < SUMS; s++) sums[s] = blur_across(blurred[s], end - first);
            const ints samples = samples_of(sums, 8);
            write_pixels(&out, &samples, x, top + i);
        }
    }
}
