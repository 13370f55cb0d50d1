// The writer: vectors of samples to any described format. Rows are zeroed up to a whole word.
//
// OUT_UNIT_BYTES ... OUT_SUB_Y   as for the reader
// OUT_PADDED                     1: channel 3 is padding, written as all ones
// OUT_ALIGN                      4 or 16: rows are aligned so
// STAGED_BYTES                   0, or the most bytes that a work-item stores to one row. They then
//                                pass through local memory, so that neighbouring work-items store
//                                neighbouring chunks.

#define OUT_START(i) out_buffer + frames.out.offset[i]
// `staging` is local memory with room for each work-item's STAGED_BYTES.
#define TARGET(staging)                                                                            \
    {{OUT_START(0), OUT_START(1), OUT_START(2), OUT_START(3)}, LAYOUT(frames.out), frames.top, frames.bottom, \
     (local uchar *)staging}
#define DECLARE_TARGET(name)                                                                       \
    local uint4 staging[MAX(1, (GROUP_X * GROUP_Y * STAGED_BYTES + 15) / 16)];                     \
    const target name = TARGET(staging)

typedef struct {
    global uchar *plane[4];
    int stride[4];
    int width, height, chroma_rows;
    // The stripe of rows that this launch makes.
    int top, bottom;
    local uchar *staging;
} target;

#define OUT_SUB(c) (IS_CHROMA(c) ? OUT_SUB_X : 1)

#define OUT_UNIT UINT_OF(OUT_UNIT_BYTES)
#if ON_CPU
#define OUT_CELL OUT_UNIT
#define OUT_CELL_BYTES OUT_UNIT_BYTES
#define OUT_LONGEST_CHUNK 16
#else
#define OUT_CELL uint
#define OUT_CELL_BYTES 4
#define OUT_LONGEST_CHUNK 4
#endif
#define OUT_UNITS_PER_CELL (OUT_CELL_BYTES / OUT_UNIT_BYTES)

// `room` is what is left of the row from `to` on.
#define DEFINE_STORE(n, type)                                                                      \
    typedef type out_chunk##n;                                                                     \
    typedef struct __attribute__((packed, aligned(MIN(n * OUT_CELL_BYTES, OUT_ALIGN)))) {          \
        type value;                                                                                \
    } out_memory##n;                                                                               \
    INLINE void store_chunk##n(global uchar *to, type chunk, int room) {                           \
        if (room >= n * OUT_CELL_BYTES) {                                                          \
            ((global out_memory##n *)to)->value = chunk;                                           \
        } else if (room > 0) {                                                                     \
            const union { type chunk; uint word[n * OUT_CELL_BYTES / 4]; } part = {chunk};         \
            UNROLLED (int i = 0; i < n * OUT_CELL_BYTES / 4; i++)                                  \
                if (room > 4 * i)                                                                  \
                    ((global uint *)to)[i] = part.word[i] & ONES(8 * min(room - 4 * i, 4));        \
        }                                                                                          \
    }
DEFINE_STORE(4, JOIN(OUT_CELL, 4))
#if ON_CPU
DEFINE_STORE(8, JOIN(OUT_CELL, 8))
DEFINE_STORE(16, JOIN(OUT_CELL, 16))
#define EACH_OUT_CHUNK(F) F(16) F(8) F(4)
#else
DEFINE_STORE(1, uint)
DEFINE_STORE(2, uint2)
#define EACH_OUT_CHUNK(F) F(4) F(2) F(1)
#endif

typedef CELLS_OF(OUT_CELL) out_cells;

// Lanes 0, `sub`, 2 `sub` ... become units `offset`, `offset + step` ... The cells start as zeros.
INLINE void put_units(out_cells *cells, vuint units, int offset, int step, int sub) {
#if OUT_SWAP
    units = JOIN(SWAPPED_, OUT_UNIT_BYTES)(units);
#endif
    const union { WIDE(OUT_CELL) all; OUT_CELL lane[LANES]; } from = {
        WIDE(JOIN(convert_, OUT_CELL))(units)};
    UNROLLED (int i = 0; i < LANES; i++) {
        const int gaps = OUT_PACKING == LUMA_IN_PAIRS && sub == 1 ? i / 2 : 0;
        const int unit = offset + i / sub * step + gaps, part = unit % OUT_UNITS_PER_CELL;
        if (i % sub) continue;
        OUT_CELL *cell = &cells->by1[unit / OUT_UNITS_PER_CELL];
        *cell = OUT_UNITS_PER_CELL == 1 ? from.lane[i]
                                        : *cell + (from.lane[i] << part * OUT_UNIT_BYTES * 8);
    }
}

// Stores the vector at pixel x of a plane's row y, unless the row is not `present`.
// With staging, the whole work-group must call this.
INLINE void store_cells(const out_cells *cells, const target *out, int plane, int x, int y,
                        bool present) {
    const int sub = OUT_SUB(OUT_LEAD(plane)), step = OUT_STEP(OUT_LEAD(plane)) * OUT_UNIT_BYTES;
    const int bytes = LANES / sub * step, start = (uint)x / sub * step;
    const int room = present ? (uint)(out->width + sub - 1) / sub * step - start : -GROUP_X * bytes;
    global uchar *to = out->plane[plane] + (long)y * out->stride[plane] + start;
    const int count = bytes / OUT_CELL_BYTES, chunk = MIN(LOWEST_BIT(count), OUT_LONGEST_CHUNK);
#define FOR_EACH_CHUNK(n)                                                                          \
    if (chunk == n)                                                                                \
        UNROLLED (int i = 0; i < (n == OUT_LONGEST_CHUNK ? CELLS / n : 3); i++)                \
            if (i * n < count)
#if STAGED_BYTES
    if (bytes > MIN(chunk * 4, OUT_ALIGN)) {
        const int item = get_local_id(0);
        local uchar *line = out->staging + get_local_id(1) * GROUP_X * bytes;
#define STAGE_BY(n) FOR_EACH_CHUNK(n) ((local out_chunk##n *)(line + item * bytes))[i] = cells->by##n[i];
        barrier(CLK_LOCAL_MEM_FENCE);
        EACH_OUT_CHUNK(STAGE_BY)
        barrier(CLK_LOCAL_MEM_FENCE);
        UNROLLED (int i = 0; i < (STAGED_BYTES + OUT_ALIGN - 1) / OUT_ALIGN; i++) {
            const int at = (i * GROUP_X + item) * OUT_ALIGN, ahead = at - item * bytes;
            if ((i + 1) * OUT_ALIGN > bytes && at >= GROUP_X * bytes) continue;
#if OUT_ALIGN == 16
            store_chunk4(to + ahead, *(local uint4 *)(line + at), room - ahead);
#else
            store_chunk1(to + ahead, *(local uint *)(line + at), room - ahead);
#endif
        }
        return;
    }
#endif
#define STORE_BY(n)                                                                                \
    FOR_EACH_CHUNK(n)                                                                              \
    store_chunk##n(to + i * n * OUT_CELL_BYTES, cells->by##n[i], room - i * n * OUT_CELL_BYTES);
    EACH_OUT_CHUNK(STORE_BY)
}

// Subsampled channels are taken from the first lane of each run. Samples must be in range.
INLINE void write_plane(const target *out, const ints *pixels, int plane, int x, int y,
                        bool present) {
    out_cells cells = {{0}};
    UNROLLED (int c = 0; c < OUT_CHANNELS; c++) {
        // Channels that share a unit go in together, when the first of them comes up.
        bool first = OUT_PLANE(c) == plane;
        vuint units = 0;
        UNROLLED (int other = 0; other < OUT_CHANNELS; other++) {
            if (OUT_PLANE(other) != plane || OUT_OFFSET(other) != OUT_OFFSET(c)) continue;
            const vuint samples =
                OUT_PADDED && other == 3 ? (vuint)ONES(OUT_BITS(3)) : as_vuint(pixels->c[other]);
            units |= samples << OUT_SHIFT(other);
            first &= other >= c;
        }
        if (first) put_units(&cells, units, OUT_OFFSET(c), OUT_STEP(c), OUT_SUB(c));
    }
    store_cells(&cells, out, plane, x, y, present);
}

// For formats whose planes all have every row.
INLINE void write_pixels(const target *out, const ints *pixels, int x, int y) {
    UNROLLED (int plane = 0; plane < OUT_PLANES; plane++)
        write_plane(out, pixels, plane, x, y, y < out->bottom);
}
