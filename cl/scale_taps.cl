// Any part of a picture to any size and format. A work-group makes one tile of the output: it filters
// the input down its columns and then along its rows, into shared memory, and converts and writes that.
// This file has what the filters need, scale_on_gpu.cl and scale_on_cpu.cl order their loops, and scale.cl is the kernel.
// Crop, flips, method and fields are all in the tables of taps, so one program serves them all.
//
// DECODE(p)                  from `ints` as read to the `floats` that are filtered
// STEPS(p, at)               from those to CONVERTED: `ints` to write, or `floats` for chroma_down.cl
// BORDER(p, at)              likewise, from 8-bit RGBA
// CHROMA_APART               1: chroma is filtered straight to the output's chroma samples
// WEIGHTED                   1: colour is weighted by alpha
// TILE_WIDTH, TILE_HEIGHT    the largest tile. Rows count within a field.

#define OWN_CHROMA_TAPS (IN_SUB_X > 1 || CHROMA_APART)
#define ALPHA_CHANNEL 8

// A tile starts with the margin that the output's chroma filter reaches into. One more vector in each
// row keeps its columns in different banks.
#define MARGIN_X (DOWN_X == COSITED ? LANES : 0)
#define TILE_SUB_X(c) (CHROMA_APART && IS_CHROMA(c) ? OUT_SUB_X : 1)
#define TILE_SUB_Y(c) (CHROMA_APART && IS_CHROMA(c) ? OUT_SUB_Y : 1)
#define PITCH(c) (((TILE_WIDTH + MARGIN_X) / TILE_SUB_X(c) + LANES - 1) / LANES * LANES + LANES)
#define AREA(c) ((c) < IN_CHANNELS ? PITCH(c) * (TILE_HEIGHT + ROWS_ABOVE) / TILE_SUB_Y(c) : 0)
#define TILE_START(c) (((c) > 0) * AREA(0) + ((c) > 1) * AREA(1) + ((c) > 2) * AREA(2))

#if ON_CPU
#define TAP_LOOP ROLLED
#else
#define TAP_LOOP _Pragma("unroll 2") for
#endif

// A transparent pixel weighs this, so that a wholly transparent area keeps its colour.
#define LEAST_WEIGHT 0x1p-40f

typedef struct { int start, entries; } table_place;
typedef struct {
    // For full-size planes and for chroma, along the input's x and y.
    table_place axes[2][2];
    int left, top, right, bottom;
    int tile_width, tile_height, swaps_axes, fields;
} scaling;

// The tile's samples along one axis: sample i is entry (origin + i) * pitch + field of its table.
typedef struct { int origin, count, last, pitch, field, tile_step; } extent;
// A run holds the first tap, the number of taps, and bounds that only ever move one way.
typedef struct { global const int4 *runs; global const float *weights; int entries; extent tile; } axis;

INLINE axis axis_of(global const int *tables, table_place place, extent tile) {
    global const int4 *runs = (global const int4 *)(tables + place.start);
    return (axis){runs, (global const float *)(runs + place.entries), place.entries, tile};
}

// Beyond the frame, the edge repeats.
INLINE int entry_of(const axis *a, int i) {
    return max(min(a->tile.origin + i, a->tile.last), 0) * a->tile.pitch + a->tile.field;
}

#define EACH_OF(channels, c) UNROLLED (int c = 0; c < IN_CHANNELS; c++) if ((channels) >> c & 1)

// Samples x on of row y, in the planes of `channels`.
INLINE floats samples_at(const source *in, int channels, int x, int y, int fields) {
    ints read = {{0}};
    if (IN_SUB_X == 1) {
        read = read_pixels(in, x, y);
    } else if (channels & 1) {
        read_lanes(&read, in, channels, x, y, 1, 0, 1);
    } else {
        read_lanes(&read, in, CHROMA_CHANNELS, x * IN_SUB_X, y, IN_SUB_X, 0, 1);
        // A chroma sample weighs as much as the pixels that it covers.
        UNROLLED (int i = 0; i < WEIGHTED * IN_SUB_X * IN_SUB_Y; i++) {
            const int row = (y / fields * IN_SUB_Y + i / IN_SUB_X) * fields + y % fields;
            ints alpha;
            read_lanes(&alpha, in, ALPHA_CHANNEL, x * IN_SUB_X, min(row, in->height - 1), IN_SUB_X, i % IN_SUB_X, 1);
            read.c[3] += (x + LANE_INDEX) * IN_SUB_X + i % IN_SUB_X < in->width ? alpha.c[3] : 0;
        }
    }
    floats samples = DECODE(read);
#if WEIGHTED
    samples.c[3] = samples.c[3] != 0.0f ? samples.c[3] : LEAST_WEIGHT;
    EACH_COLOUR(c) samples.c[c] *= samples.c[3];
#endif
    return samples;
}

// Filters `count` vectors from column x on down to the tile's `row`.
INLINE void filter_down(floats *sums, int count, const source *in, int channels, const axis *down, int x, int row,
                        int fields) {
    const int entry = entry_of(down, row);
    const int4 run = down->runs[entry];
    global const float *weights = down->weights + entry;
    UNROLLED (int i = 0; i < count; i++) sums[i] = (floats){{0}};
    TAP_LOOP (int tap = 0; tap < run.y; tap++, weights += down->entries) {
        const vfloat weight = *weights;
        UNROLLED (int i = 0; i < count; i++) {
            const floats samples = samples_at(in, channels, x + i * LANES, run.x + tap * fields, fields);
            EACH_OF(channels, c) sums[i].c[c] = multiply_add(samples.c[c], weight, sums[i].c[c]);
        }
    }
}

// Takes alpha's weight out of the finished sums of a pixel, or of a vector of them.
#define UNWEIGH(sum, channels)                                                                     \
    EACH_OF(channels & 7, c) sum[c] = sum[3] != 0.0f ? sum[c] / sum[3] : 0.0f;                     \
    sum[3] = fabs(sum[3]) < 4.0f * LEAST_WEIGHT ? 0.0f : sum[3];
