// The reader for Bayer, which demosaics. Its samples come out multiplied by 16, since the weights are sixteenths.
//
// The host defines:
//   BAYER_RED_X, BAYER_RED_Y   where red lies in each square of four
//   MALVAR                     1 for Malvar, He and Cutler's 5 x 5 filters, and 0 for bilinear interpolation

// Five vectors of row y, which start at columns x - 2 to x + 2. The frame is mirrored at its edges.
INLINE void read_around(vint *around, const source *in, int x, int y) {
    y = mirrored(y, in->height);
    const int end = min(x + LANES, in->width), count = end - x;
    int outside[4];
    UNROLL for (int i = 0; i < 4; i++) outside[i] = read_sample(in, 0, mirrored((i < 2 ? x : end) + i - 2, in->width), y);
    vint at = read_stored(in, x, y).c[0], after = lane_numbers() == 0 ? (vint)outside[2] : (vint)outside[3];
    if (count < LANES) {
        at = lane_numbers() < count ? at : lane_numbers() == count ? (vint)outside[2] : (vint)outside[3];
        after = outside[3];
    }
    const vint before = lane_numbers() == LANES - 1 ? (vint)outside[1] : (vint)outside[0];
    UNROLL for (int by = -2; by <= 2; by++) around[by + 2] = slide(before, at, after, by);
}

INLINE ints read_pixels(const source *in, int x, int y) {
    vint near[5][5];
    UNROLL for (int i = 0; i < 5; i++) read_around(near[i], in, x, y + i - 2);
    const vint own = near[2][2], across = near[2][1] + near[2][3], down = near[1][2] + near[3][2];
    const vint corners = near[1][1] + near[1][3] + near[3][1] + near[3][3];
    // Each estimate is the mean of the nearest samples of its colour. Malvar's filters correct it by how much the pixel
    // exceeds the nearest samples of its own colour, along the row, the column and the diagonals.
    const vint over_row = MALVAR * (2 * own - near[2][0] - near[2][4]), over_column = MALVAR * (2 * own - near[0][2] - near[4][2]);
    const vint over_corners = MALVAR * (4 * own - corners);
    const vint green = 4 * (across + down) + 2 * (over_row + over_column), opposite = 4 * corners + 3 * (over_row + over_column);
    const vint in_row = 8 * across + 2 * (over_corners + over_row) - over_column;
    const vint in_column = 8 * down + 2 * (over_corners + over_column) - over_row;

    // A row has green and one other colour.
    const bool is_red_row = (y & 1) == BAYER_RED_Y;
    const vint is_green = (lane_numbers() & 1) == (vint)(BAYER_RED_X ^ is_red_row);
    const vint rows_colour = is_green ? in_row : 16 * own, other_colour = is_green ? in_column : opposite;
    ints pixels = {{is_red_row ? rows_colour : other_colour, is_green ? 16 * own : green, is_red_row ? other_colour : rows_colour}};
    UNROLL for (int c = 0; c < 3; c++) pixels.c[c] = clamp(pixels.c[c], (vint)0, (vint)(16 * ones(IN_BITS(0))));
    return pixels;
}
