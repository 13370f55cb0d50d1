// The integral image's second launch, in which one work-group finishes each band.
//
// The host defines:
//   ROWS              the rows that are taken together. A band is a multiple of it.
//   PAD               1 if an entry leaves out its own row and column, as in cv2.integral
//   TABLE_TYPE        the type of the table's entries, unless they are doubles that the device lacks
//   PICTURE(pixels)   only if the output is a picture: the colour steps from `floats` in 0..1 to its samples

// Adding along a row is a prefix sum over the group's work-items, for each of LINES rows and channels. It takes two
// levels: within segments of SEGMENT work-items, and then over the segments.
enum { LINES = ROWS * IN_CHANNELS, SEGMENT = MIN(GROUP_X, 8), SEGMENTS = GROUP_X / SEGMENT };

typedef struct {
    // The spare entries keep neighbouring segments and lines in different banks.
    total item[LINES][SEGMENTS][SEGMENT + 1];
    total segment[LINES][SEGMENTS + 1];
} scan_space;

// Replaces each entry by the sum of those before it, and returns the sum of all.
INLINE total scan_entries(local total *entries, int count, total sum) {
    UNROLL for (int i = 0; i < MAX(SEGMENT, SEGMENTS); i++) {
        if (i >= count) continue;
        const total entry = entries[i];
        entries[i] = sum;
        sum = add_totals(sum, entry);
    }
    return sum;
}

// Replaces each work-item's totals by those of everything to its left in the row.
// The last entry of a line's segments carries over from the previous call, unless this is the `first`.
INLINE void scan_group(total *totals, local scan_space *space, bool first) {
    const int item = get_local_id(0);
    UNROLL for (int line = 0; line < LINES; line++)
        space->item[line][item / SEGMENT][item % SEGMENT] = totals[line];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int i = item; i < LINES * SEGMENTS; i += GROUP_X)
        space->segment[i / SEGMENTS][i % SEGMENTS] =
            scan_entries(space->item[i / SEGMENTS][i % SEGMENTS], SEGMENT, (total){{0}});
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int line = item; line < LINES; line += GROUP_X)
        space->segment[line][SEGMENTS] =
            scan_entries(space->segment[line], SEGMENTS, first ? (total){{0}} : space->segment[line][SEGMENTS]);
    barrier(CLK_LOCAL_MEM_FENCE);
    UNROLL for (int line = 0; line < LINES; line++)
        totals[line] = add_totals(space->segment[line][item / SEGMENT], space->item[line][item / SEGMENT][item % SEGMENT]);
}

INLINE void write_sums(const target *out, const sums *row, int x, int y, float picture_scale) {
#ifdef PICTURE
    floats shares = {{0}};
    UNROLL for (int c = 0; c < IN_CHANNELS; c++) shares.c[c] = to_vfloat(row[c].part[0]) * picture_scale;
    const ints samples = PICTURE(to_bits(shares));
    write_pixels(out, &samples, x, y);
#else
    units_to_store cells = {{0}};
    UNROLL for (int c = 0; c < IN_CHANNELS; c++) {
#ifdef TABLE_TYPE
        const WIDE(TABLE_TYPE) entries = WIDE(JOIN(convert_, TABLE_TYPE))(row[c].part[0]);
#else
        const sum_lanes from = {row[c].part[0]};
        union { WIDE(ulong) all; ulong lane[LANES]; } doubles;
        UNROLL for (int i = 0; i < LANES; i++) doubles.lane[i] = SOFT_DOUBLES ? from.lane[i] : double_of(0, from.lane[i], 0);
        const WIDE(ulong) entries = doubles.all;
#endif
#if OUT_BITS(0) == 64
        const WIDE(ulong) bits = WIDE(as_ulong)(entries);
        put_units(&cells, WIDE(convert_uint)(bits), OUT_OFFSET(c), OUT_STEP(c), 1);
        put_units(&cells, WIDE(convert_uint)(bits >> 32), OUT_OFFSET(c) + 1, OUT_STEP(c), 1);
#else
        put_units(&cells, as_vuint(entries), OUT_OFFSET(c), OUT_STEP(c), 1);
#endif
    }
    store_units(&cells, out, 0, x, y, y < out->rows.end);
#endif
}

KERNEL integral_finish(SOURCE_PARAMETERS, global uchar *out_buffer, frame_pair frames,
                       global sums *restrict columns, bands all, float picture_scale) {
    local uint4 staging[STAGING_SIZE];
    const source in = source_in((source_buffers){{SOURCE_ARGUMENTS}}, frames.in);
    const target out = target_in(out_buffer, frames.out, frames.rows, staging);
    const int band = get_group_id(1), bottom = min((band + 1) * all.rows_per_band, out.height);
#if GROUP_X > 1
    local scan_space space;
#endif
    for (int top = band * all.rows_per_band; top < bottom; top += ROWS) {
        total row_so_far[LINES] = {{{0}}};
        for (int start = 0; start < out.width; start += GROUP_X * LANES) {
            const int x = start + get_local_id(0) * LANES;
            sums column[IN_CHANNELS], lines[LINES];
            total left[LINES];
            UNROLL for (int c = 0; c < IN_CHANNELS; c++) {
                column[c] = x < in.width ? columns[column_index(all, band, c, x)] : (sums){{0}};
                if (x < in.width && top == band * all.rows_per_band)
                    column[c] = add_sums(column[c], columns[column_index(all, all.count + band / all.per_run, c, x)]);
            }
            UNROLL for (int i = 0; i < ROWS; i++) {
                const ints pixels = read_pixels(&in, readable_column(x, in.width), min(top + i, in.height - 1));
                UNROLL for (int c = 0; c < IN_CHANNELS; c++) {
                    const sums with_row = add_sums(column[c], terms_of(pixels.c[c]));
                    const sums running = running_sums(PAD ? column[c] : with_row);
                    lines[i * IN_CHANNELS + c] = PAD ? earlier_lanes(running, 1) : running;
                    left[i * IN_CHANNELS + c] = last_lane(running);
                    column[c] = with_row;
                }
            }
            if (x < in.width && top + ROWS < bottom)
                UNROLL for (int c = 0; c < IN_CHANNELS; c++) columns[column_index(all, band, c, x)] = column[c];
#if GROUP_X > 1
            scan_group(left, &space, start == 0);
#else
            UNROLL for (int i = 0; i < LINES; i++) {
                const total own = left[i];
                left[i] = row_so_far[i];
                row_so_far[i] = add_totals(left[i], own);
            }
#endif
            UNROLL for (int i = 0; i < LINES; i++) lines[i] = add_sums(lines[i], in_every_lane(left[i]));
            UNROLL for (int i = 0; i < ROWS; i++)
                write_sums(&out, &lines[i * IN_CHANNELS], x, top + i, picture_scale);
        }
    }
}
