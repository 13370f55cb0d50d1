// The reader: vectors of samples from any described format. rows.cl or gather.cl follows, and does the work.
//
// IN_UNIT_BYTES, IN_SWAP     size of the integers that hold samples, and whether they are big-endian
// IN_CHANNELS, IN_PLANES
// IN_PLANE(c), IN_OFFSET(c), IN_STEP(c), IN_SHIFT(c), IN_BITS(c)
//                            sample i of channel c lies in unit IN_OFFSET + i * IN_STEP of its row
// IN_LEAD(p)                 the channel whose samples set the length of plane p's rows
// IN_SUB_X, IN_SUB_Y         chroma subsampling
// IN_ONE_BUFFER              1: all planes lie in the first one's buffer
// IN_ALIGN                   4 or 16: rows are aligned so, and a vector may be read past a row's end.
//                            1: neither.

// Only a combining pyramid kernel writes what it reads, and that is its second plane.
#ifdef COMBINE
#define UNALIASED
#else
#define UNALIASED restrict
#endif

// Where a launch's frames lie. `Frames` in src/ops/pixel_kernel.rs, which checks them against their buffers.
typedef struct { long offset[4]; int stride[4], width, height, chroma_rows, chroma_bytes; } frame_layout;
typedef struct { frame_layout in, out; int top, bottom; } frame_layouts;

// Planes that share the first one's buffer are not passed again, since each buffer costs the driver time.
#define FRAME_PARAMETERS                                                                           \
    global const uchar *restrict in0, global const uchar *UNALIASED in1, global const uchar *restrict in2, \
        global const uchar *restrict in3, global uchar *out_buffer, frame_layouts frames
#define LAYOUT(f) {f.stride[0], f.stride[1], f.stride[2], f.stride[3]}, f.width, f.height, f.chroma_rows
#define IN_START(i) (IN_ONE_BUFFER ? in0 : in##i) + frames.in.offset[i]
#define SOURCE {{IN_START(0), IN_START(1), IN_START(2), IN_START(3)}, LAYOUT(frames.in), frames.in.chroma_bytes}

typedef struct {
    global const uchar *plane[4];
    int stride[4];
    int width, height, chroma_rows, chroma_bytes;
} source;

#define IN_SUB(c) (IS_CHROMA(c) ? IN_SUB_X : 1)
#define ALL_CHANNELS 15
#define CHROMA_CHANNELS 6

INLINE global const uchar *in_row(const source *in, int plane, int y) {
    return in->plane[plane] + (long)y * in->stride[plane];
}

// Reads the `channels` of one plane row. Lane i gets pixel x + (i * times + plus) / over,
// or the chroma sample that covers it. Lanes beyond the row's end hold anything.
INLINE void read_lanes(ints *to, const source *in, int channels, int x, int y, int times, int plus, int over);

INLINE ints read_stored(const source *in, int x, int y) {
    ints pixels = {{0}};
    read_lanes(&pixels, in, ALL_CHANNELS, x, y, 1, 0, 1);
    return pixels;
}

// mosaic.cl makes pixels of what is stored. In any other format they are that already.
#ifndef RED_X
#define read_pixels read_stored
#endif

// Samples that each fill `spread` lanes, with the samples on either side of them.
typedef struct { vint before, at, after; } neighbours;

// The row has `count` samples from the start of `at` on. `right` stands in for those beyond.
INLINE neighbours with_neighbours(int left, vint at, int right, int spread, int count) {
    if (count < LANES / spread) at = LANE_INDEX / spread < count ? at : right;
    return (neighbours){slide(left, at, right, -spread), at, slide(left, at, right, spread)};
}
