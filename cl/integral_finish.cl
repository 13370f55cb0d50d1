// The integral image's second launch, in which one work-group finishes each band.
//
// ROWS                       rows that are taken together. A band is a multiple of it.
// PAD                        1: an entry leaves out its own row and column
// TABLE_TYPE                 the type of the table's entries, unless they are doubles that the device lacks
// PICTURE(p)                 if defined, the steps from `floats` in 0..1 to a picture's samples

// One line for each row and channel, with an entry for each work-item.
#define LINES (ROWS * IN_CHANNELS)
#define RUN MIN(GROUP_X, 8)
#define RUNS (GROUP_X / RUN)

typedef struct {
    // The spare entries keep neighbouring runs and lines in different banks.
    total item[LINES][RUNS][RUN + 1];
    total run[LINES][RUNS + 1];
} scan_space;

// Replaces each entry by the sum of those before it, and returns the sum of all.
INLINE total scan_entries(local total *entries, int count, total sum) {
    UNROLLED (int i = 0; i < MAX(RUN, RUNS); i++) {
        if (i >= count) continue;
        const total entry = entries[i];
        entries[i] = sum;
        sum = add_totals(sum, entry);
    }
    return sum;
}

// Replaces each work-item's totals by those of everything to its left in the row.
// The last entry of a line's runs carries over from the previous call, unless this is the `first`.
INLINE void scan_group(total *totals, local scan_space *space, bool first) {
    const int item = get_local_id(0);
    UNROLLED (int line = 0; line < LINES; line++)
        space->item[line][item / RUN][item % RUN] = totals[line];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int i = item; i < LINES * RUNS; i += GROUP_X)
        space->run[i / RUNS][i % RUNS] = scan_entries(space->item[i / RUNS][i % RUNS], RUN, (total){{0}});
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int line = item; line < LINES; line += GROUP_X)
        space->run[line][RUNS] =
            scan_entries(space->run[line], RUNS, first ? (total){{0}} : space->run[line][RUNS]);
    barrier(CLK_LOCAL_MEM_FENCE);
    UNROLLED (int line = 0; line < LINES; line++)
        totals[line] = add_totals(space->run[line][item / RUN], space->item[line][item / RUN][item % RUN]);
}

INLINE void write_sums(const target *out, const sums *row, int x, int y, float picture_scale) {
#ifdef PICTURE
    floats shares = {{0}};
    EACH_IN_CHANNEL(c) shares.c[c] = to_vfloat(row[c].part[0]) * picture_scale;
    const ints samples = PICTURE(to_bits(shares));
    write_pixels(out, &samples, x, y);
#else
    out_cells cells = {{0}};
    EACH_IN_CHANNEL(c) {
#ifdef TABLE_TYPE
        const WIDE(TABLE_TYPE) entries = WIDE(JOIN(convert_, TABLE_TYPE))(row[c].part[0]);
#else
        const sum_lanes from = {row[c].part[0]};
#define AS_DOUBLE(i) (SOFT_DOUBLES ? from.lane[i] : double_of(0, from.lane[i], 0))
        const WIDE(ulong) entries = LANEWISE(ulong, AS_DOUBLE);
#endif
#if OUT_BITS(0) == 64
        const WIDE(ulong) bits = WIDE(as_ulong)(entries);
        put_units(&cells, WIDE(convert_uint)(bits), OUT_OFFSET(c), OUT_STEP(c), 1);
        put_units(&cells, WIDE(convert_uint)(bits >> 32), OUT_OFFSET(c) + 1, OUT_STEP(c), 1);
#else
        put_units(&cells, as_vuint(entries), OUT_OFFSET(c), OUT_STEP(c), 1);
#endif
    }
    store_cells(&cells, out, 0, x, y, y < out->bottom);
#endif
}

KERNEL integral_finish(FRAME_PARAMETERS, COLUMN_PARAMETERS, float picture_scale) {
    const source in = SOURCE;
    DECLARE_TARGET(out);
    const int band = get_group_id(1), bottom = min((band + 1) * band_rows, out.height);
#if GROUP_X > 1
    local scan_space space;
#endif
    for (int top = band * band_rows; top < bottom; top += ROWS) {
        total row_so_far[LINES] = {{{0}}};
        for (int start = 0; start < out.width; start += GROUP_X * LANES) {
            const int x = start + get_local_id(0) * LANES;
            sums column[IN_CHANNELS], lines[LINES];
            total left[LINES];
            EACH_IN_CHANNEL(c) {
                column[c] = x < in.width ? COLUMN_SUMS(band, c, x) : (sums){{0}};
                if (x < in.width && top == band * band_rows)
                    column[c] = add_sums(column[c], COLUMN_SUMS(bands + band / run_bands, c, x));
            }
            UNROLLED (int i = 0; i < ROWS; i++) {
                const ints pixels = read_pixels(&in, WITHIN(x, in.width), min(top + i, in.height - 1));
                EACH_IN_CHANNEL(c) {
                    const sums with_row = add_sums(column[c], terms_of(pixels.c[c]));
                    const sums running = running_sums(PAD ? column[c] : with_row);
                    lines[i * IN_CHANNELS + c] = PAD ? earlier_lanes(running, 1) : running;
                    left[i * IN_CHANNELS + c] = last_lane(running);
                    column[c] = with_row;
                }
            }
            if (x < in.width && top + ROWS < bottom)
                EACH_IN_CHANNEL(c) COLUMN_SUMS(band, c, x) = column[c];
#if GROUP_X > 1
            scan_group(left, &space, start == 0);
#else
            UNROLLED (int i = 0; i < LINES; i++) {
                const total own = left[i];
                left[i] = row_so_far[i];
                row_so_far[i] = add_totals(left[i], own);
            }
#endif
            UNROLLED (int i = 0; i < LINES; i++) lines[i] = add_sums(lines[i], in_every_lane(left[i]));
            UNROLLED (int i = 0; i < ROWS; i++)
                write_sums(&out, &lines[i * IN_CHANNELS], x, top + i, picture_scale);
        }
    }
}
