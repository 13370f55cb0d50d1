// Reading a block of rows with chroma at every pixel. Blocks and fields are as in chroma_down.cl.
//
// UP_X, UP_Y         filters from the input's chroma to every pixel

#define CHROMA_ROWS_ABOVE (ROWS_ABOVE / IN_SUB_Y + 1)
#define CHROMA_ROWS (CHROMA_ROWS_ABOVE + BLOCK_ROWS / IN_SUB_Y + 1)

// Interpolation is in whole numbers, which multiplies chroma by this on each axis.
#define UP_GAIN(sub) ((sub) > 1 ? 2 * (sub) : 1)
// How far the pixel at `phase` lies past its chroma sample, where UP_GAIN reaches the next one.
#define UP_DISTANCE(filter, sub, phase)                                                            \
    ((filter) == NEAREST ? 0 : 2 * (phase) - ((filter) == CENTRED ? (sub) - 1 : 0))

// Where a field's row is in a plane of `rows` rows. Rows outside 0..last repeat the edge.
INLINE int plane_row(int row, int last, int field, int rows) {
    const int y = max(min(row, last), 0) * FIELDS + field;
    return FIELDS == 1 || y < rows ? y : max(y - FIELDS, 0);
}

INLINE ints read_chroma_row(const source *in, int x, int y, int filter) {
    ints row;
    read_lanes(&row, in, CHROMA_CHANNELS, x, y, 1, 0, 1);
    UNROLLED (int c = 1; c <= 2; c++) {
        if (IN_SUB_X == 1 || filter == NEAREST) {
            row.c[c] *= UP_GAIN(IN_SUB_X);
            continue;
        }
        const int first = (uint)x / IN_SUB_X, last = (uint)(in->width - 1) / IN_SUB_X;
        const int left = read_sample(in, c, max(first - 1, 0), y);
        const int right = read_sample(in, c, min(first + LANES / IN_SUB_X, last), y);
        const neighbours n = with_neighbours(left, row.c[c], right, IN_SUB_X, last + 1 - first);
#define DISTANCE(i) UP_DISTANCE(filter, IN_SUB_X, (i) % IN_SUB_X)
        const vint distance = LANEWISE(int, DISTANCE);
        const vint other = distance < 0 ? n.before : distance > 0 ? n.after : n.at;
        const vint weight = filter == COSITED && IN_SUB_X == 2 ? (vint)2 : MAX(distance, -distance);
        row.c[c] = n.at * (UP_GAIN(IN_SUB_X) - weight) + other * weight;
    }
    return row;
}

// Fills `block` with the rows from `top - ROWS_ABOVE` on. Chroma carries UP_GAIN of both axes.
INLINE void read_block(ints *block, const source *in, int x, int top, int field, int filter_x,
                       int filter_y) {
    const int last = rows_in_field(in->height, field) - 1;
#if IN_SUB_X > 1
    ints chroma[CHROMA_ROWS];
    UNROLLED (int i = 0; i < CHROMA_ROWS; i++) {
        const int row = (int)((uint)top / IN_SUB_Y) + i - CHROMA_ROWS_ABOVE;
        const int y = plane_row(row, (uint)max(last, 0) / IN_SUB_Y, field, in->chroma_rows);
        chroma[i] = read_chroma_row(in, x, y, filter_x);
    }
#endif
    UNROLLED (int i = 0; i < ROWS_ABOVE + BLOCK_ROWS; i++) {
        const int y = plane_row(top + i - ROWS_ABOVE, last, field, in->height);
#if IN_SUB_X > 1
        block[i] = (ints){{0}};
        read_lanes(&block[i], in, ALL_CHANNELS - CHROMA_CHANNELS, x, y, 1, 0, 1);
        const int position = i - ROWS_ABOVE + CHROMA_ROWS_ABOVE * IN_SUB_Y;
        const int own = position / IN_SUB_Y;
        const int distance = UP_DISTANCE(filter_y, IN_SUB_Y, position % IN_SUB_Y);
        const int other = own + (distance > 0) - (distance < 0), weight = MAX(distance, -distance);
        UNROLLED (int c = 1; c <= 2; c++)
            block[i].c[c] =
                chroma[own].c[c] * (UP_GAIN(IN_SUB_Y) - weight) + chroma[other].c[c] * weight;
#else
        block[i] = read_pixels(in, x, y);
#endif
    }
#if IN_SUB_Y > 1 && OUT_SUB_Y > 1
    // Rows outside the frame were interpolated at their own phase, but must repeat the edge.
    UNROLLED (int i = 0; i < ROWS_ABOVE; i++)
        if (top == 0) block[i] = block[ROWS_ABOVE];
    UNROLLED (int i = 1; i < BLOCK_ROWS; i++)
        if (top + i > last) block[ROWS_ABOVE + i] = block[ROWS_ABOVE + i - 1];
#endif
}
