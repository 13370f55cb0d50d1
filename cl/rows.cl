// The reader for samples that lie at even steps in plain rows. It moves whole vectors.

// Memory moves in chunks of cells. A CPU shuffles units best, and a GPU has only word registers.
#define IN_UNIT UINT_OF(IN_UNIT_BYTES)
#if ON_CPU
#define IN_CELL IN_UNIT
#define IN_CELL_BYTES IN_UNIT_BYTES
#define IN_LONGEST_CHUNK 16
#else
#define IN_CELL uint
#define IN_CELL_BYTES 4
#define IN_LONGEST_CHUNK 4
#endif
#define IN_UNITS_PER_CELL (IN_CELL_BYTES / IN_UNIT_BYTES)

#define IN_MEMORY(type, bytes)                                                                     \
    struct __attribute__((packed, aligned(MIN(bytes, IN_ALIGN)))) { type value; }
typedef IN_MEMORY(IN_UNIT, IN_UNIT_BYTES) in_memory_unit;

#define DEFINE_LOAD(n, type)                                                                       \
    typedef IN_MEMORY(type, n * IN_CELL_BYTES) in_memory##n;                                       \
    INLINE type load_chunk##n(global const uchar *from, int available) {                           \
        if (IN_ALIGN > 1 || available >= n * IN_CELL_BYTES)                                        \
            return ((global const in_memory##n *)from)->value;                                     \
        union { type chunk; uchar byte[n * IN_CELL_BYTES]; } part = {0};                           \
        ROLLED (int i = 0; i < available; i++) part.byte[i] = from[i];                             \
        return part.chunk;                                                                         \
    }
DEFINE_LOAD(1, IN_CELL)
DEFINE_LOAD(2, JOIN(IN_CELL, 2))
DEFINE_LOAD(4, JOIN(IN_CELL, 4))
DEFINE_LOAD(8, JOIN(IN_CELL, 8))
DEFINE_LOAD(16, JOIN(IN_CELL, 16))

typedef CELLS_OF(IN_CELL) in_cells;

INLINE void load_cells(in_cells *cells, const source *in, int plane, int x, int y, int pixels) {
    const int sub = IN_SUB(IN_LEAD(plane)), step = IN_STEP(IN_LEAD(plane)) * IN_UNIT_BYTES;
    const int bytes = pixels / sub * step, start = (uint)x / sub * step;
    const int available = (uint)(in->width + sub - 1) / sub * step - start;
    global const uchar *from = in_row(in, plane, y) + start;
    // With wide pixels, a CPU would mostly wait for memory.
    if (step >= 4 * sub)
        UNROLLED (int i = 0; i < 8; i++)
            if (64 * i < bytes) PREFETCH(from + 64 * i + 8l * in->stride[plane]);
    if (bytes < IN_CELL_BYTES) {
        cells->by1[0] = from[0] | (bytes == 2 && (IN_ALIGN > 1 || available > 1) ? from[1] << 8 : 0);
        return;
    }
    const int count = bytes / IN_CELL_BYTES, chunk = MIN(LOWEST_BIT(count), IN_LONGEST_CHUNK);
#define LOAD_BY(n)                                                                                 \
    if (chunk == n)                                                                                \
        UNROLLED (int i = 0; i < (n == IN_LONGEST_CHUNK ? CELLS / n : 3); i++)                  \
            if (i * n < count)                                                                     \
                cells->by##n[i] = load_chunk##n(from + i * n * IN_CELL_BYTES,                      \
                                                available - i * n * IN_CELL_BYTES);
#if ON_CPU
    LOAD_BY(16) LOAD_BY(8) LOAD_BY(4)
#else
    LOAD_BY(4) LOAD_BY(2) LOAD_BY(1)
#endif
}

// Works on one unit or on a vector of them, widened to 32 bits.
#if IN_SWAP
#define IN_ORDER JOIN(SWAPPED_, IN_UNIT_BYTES)
#else
#define IN_ORDER(u) (u)
#endif
#define SAMPLE_IN(units, c) (IN_ORDER(units) >> IN_SHIFT(c) & ONES(IN_BITS(c)))

INLINE IN_CELL unit_of(const in_cells *cells, int i) {
#if ON_CPU
    // Taken from a vector, or the compiler would shift it out of one long integer.
    return ((union { JOIN(IN_CELL, 16) all; IN_CELL lane[16]; }){cells->by16[i / 16]}).lane[i % 16];
#else
    return cells->by1[i / IN_UNITS_PER_CELL] >> i % IN_UNITS_PER_CELL * IN_UNIT_BYTES * 8 &
           ONES(IN_UNIT_BYTES * 8);
#endif
}

INLINE void read_lanes(ints *to, const source *in, int channels, int x, int y, int times, int plus,
                       int over) {
    UNROLLED (int plane = 0; plane < IN_PLANES; plane++) {
        int wanted = 0;
        UNROLLED (int c = 0; c < IN_CHANNELS; c++)
            wanted |= IN_PLANE(c) == plane ? channels & 1 << c : 0;
        if (!wanted) continue;
        in_cells cells;
        load_cells(&cells, in, plane, x, y, LANES * times / over);
        UNROLLED (int c = 0; c < IN_CHANNELS; c++) {
            if (!(wanted & 1 << c)) continue;
#define UNIT_IN_LANE(i)                                                                            \
    unit_of(&cells, IN_OFFSET(c) + ((i) * times + plus) / (over * IN_SUB(c)) * IN_STEP(c))
            const vuint units = WIDE(convert_uint)(LANEWISE(IN_CELL, UNIT_IN_LANE));
            to->c[c] = as_vint(SAMPLE_IN(units, c));
        }
    }
}

INLINE int read_sample(const source *in, int c, int i, int y) {
    global const uchar *row = in_row(in, IN_PLANE(c), y);
    // A pixel of two or four words is loaded whole, so that its channels share one load.
    if (IN_ALIGN == 16 && IN_UNIT_BYTES == 4 && IN_STEP(c) % 2 == 0 && IN_SUB_X == 1) {
        in_cells cells;
        load_cells(&cells, in, IN_PLANE(c), i, y, 1);
        return SAMPLE_IN(cells.by1[IN_OFFSET(c)], c);
    }
    const uint unit = ((global const in_memory_unit *)row)[IN_OFFSET(c) + i * IN_STEP(c)].value;
    return SAMPLE_IN(unit, c);
}

