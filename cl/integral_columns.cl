// The integral image's first launch. integral_sums.cl describes it.
//
// The host defines:
//   ROWS    the rows that are read together. A band is a multiple of it.

// A work-group spans the frame's height, with one run to each of its rows of work-items.
KERNEL integral_columns(SOURCE_PARAMETERS, global uchar *out_buffer, frame_pair frames,
                       global sums *restrict columns, bands all) {
    const source in = source_in((source_buffers){{SOURCE_ARGUMENTS}}, frames.in);
    const int x = get_global_id(0) * LANES, run = get_local_id(1);
    const int end = x < in.width ? min((run + 1) * all.per_run, all.count) : 0;
    sums sum[IN_CHANNELS] = {{{0}}};
    for (int band = run * all.per_run; band < end; band++) {
        UNROLL for (int c = 0; c < IN_CHANNELS; c++) columns[column_index(all, band, c, x)] = sum[c];
        // No band lies below the last one, which may also be short.
        for (int y = band * all.rows_per_band; band + 1 < all.count && y < (band + 1) * all.rows_per_band; y += ROWS)
            UNROLL for (int i = 0; i < ROWS; i++) {
                const ints pixels = read_pixels(&in, x, y + i);
                UNROLL for (int c = 0; c < IN_CHANNELS; c++) sum[c] = add_sums(sum[c], terms_of(pixels.c[c]));
            }
    }
#if GROUP_Y > 1
    // Each round doubles the number of runs that a sum covers.
    local sums run_totals[IN_CHANNELS][GROUP_Y][GROUP_X];
    const int item = get_local_id(0);
    for (int reach = 1; reach < GROUP_Y; reach *= 2) {
        UNROLL for (int c = 0; c < IN_CHANNELS; c++) run_totals[c][run][item] = sum[c];
        barrier(CLK_LOCAL_MEM_FENCE);
        if (run >= reach)
            UNROLL for (int c = 0; c < IN_CHANNELS; c++) sum[c] = add_sums(sum[c], run_totals[c][run - reach][item]);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
#endif
    if (x >= in.width) return;
    UNROLL for (int c = 0; c < IN_CHANNELS; c++) {
        if (run == 0) columns[column_index(all, all.count, c, x)] = (sums){{0}};
        if (end < all.count) columns[column_index(all, all.count + run + 1, c, x)] = sum[c];
    }
}
