// The integral image's first launch. sums.cl describes `columns`.
//
// ROWS                       rows that are read together. A band is a multiple of it.

// A work-group spans the frame's height, with one run to each of its rows of work-items.
KERNEL integral_columns(FRAME_PARAMETERS, COLUMN_PARAMETERS) {
    const source in = SOURCE;
    const int x = get_global_id(0) * LANES, run = get_local_id(1);
    const int end = x < in.width ? min((run + 1) * run_bands, bands) : 0;
    sums sum[IN_CHANNELS] = {{{0}}};
    for (int band = run * run_bands; band < end; band++) {
        EACH_IN_CHANNEL(c) COLUMN_SUMS(band, c, x) = sum[c];
        // No band lies below the last one, which may also be short.
        for (int y = band * band_rows; band + 1 < bands && y < (band + 1) * band_rows; y += ROWS)
            UNROLLED (int i = 0; i < ROWS; i++) {
                const ints pixels = read_pixels(&in, x, y + i);
                EACH_IN_CHANNEL(c) sum[c] = add_sums(sum[c], terms_of(pixels.c[c]));
            }
    }
#if GROUP_Y > 1
    // Each round doubles the number of runs that a sum covers.
    local sums run_totals[IN_CHANNELS][GROUP_Y][GROUP_X];
    const int item = get_local_id(0);
    for (int reach = 1; reach < GROUP_Y; reach *= 2) {
        EACH_IN_CHANNEL(c) run_totals[c][run][item] = sum[c];
        barrier(CLK_LOCAL_MEM_FENCE);
        if (run >= reach) EACH_IN_CHANNEL(c) sum[c] = add_sums(sum[c], run_totals[c][run - reach][item]);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
#endif
    if (x >= in.width) return;
    EACH_IN_CHANNEL(c) {
        if (run == 0) COLUMN_SUMS(bands, c, x) = (sums){{0}};
        if (end < bands) COLUMN_SUMS(bands + run + 1, c, x) = sum[c];
    }
}
