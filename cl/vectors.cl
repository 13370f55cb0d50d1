// Every program starts with this file. It has the vector types in which all kernels hold pixels, and the few things
// that differ between compilers.
//
// After it come the reader (read.cl, load_on_*.cl, read_*.cl), the writer (store_on_*.cl, write.cl), the colour steps
// (colour.cl, light.cl), the chroma filters, and last the kernel's own files. Each may use what is in those before it.
// docs/architecture.md has a glossary.
//
// A vector holds one channel of LANES neighbouring pixels of a row. Lane i is its i-th element.
//
// The host defines:
//   LANES              2, 4, 8 or 16. A CPU gets 16, to fill its registers. A GPU gets a number whose bytes come to
//                      whole 32-bit words in the output.
//   ON_CPU             1 on a CPU, where a work-group is a single work-item that loops over many vectors
//   GROUP_X, GROUP_Y   the size of a work-group
//   HAS_FMA            whether the device fuses multiply and add in hardware
//   FORCES_INLINING    0 for drivers that miscompile forced inlining
//   MOST_REGISTERS     the limit that the compiler is given for a work-item, or 0
//   ON_POCL, ON_NVIDIA whether the driver is PoCL, or NVIDIA's

// The compiler may not fuse on its own, so that a colour step gives the same bytes in every program that uses it.
#pragma OPENCL FP_CONTRACT OFF
#if HAS_FMA
#define multiply_add fma
#else
#define multiply_add(a, b, c) ((a) * (b) + (c))
#endif

// The host describes formats with constants. The functions here are written as ordinary loops over channels, planes
// and lanes. Once they are inlined and unrolled, the indices are constants too, the tests on them vanish, and small
// arrays and unions live in registers.
#if FORCES_INLINING
#define INLINE static inline __attribute__((always_inline))
#else
#define INLINE static
#endif
#define UNROLL _Pragma("unroll")
#if ON_CPU
#define NO_UNROLL _Pragma("clang loop unroll(disable) vectorize(disable) interleave(disable)")
#else
#define NO_UNROLL _Pragma("unroll 1")
#endif
// This gains on NVIDIA's GPUs, which have the registers for it.
#if ON_NVIDIA
#define UNROLL_TWICE _Pragma("unroll 2")
#else
#define UNROLL_TWICE NO_UNROLL
#endif
// NVIDIA's compiler ignores a limit on registers if it is told the group's size.
#if MOST_REGISTERS
#define KERNEL kernel void
#else
#define KERNEL kernel __attribute__((reqd_work_group_size(GROUP_X, GROUP_Y, 1))) void
#endif

// JOIN(ushort, 4) is ushort4, and WIDE(float) is float4 when LANES is 4. JOIN expands its arguments first.
#define PASTE(a, b) a##b
#define JOIN(a, b) PASTE(a, b)
#define WIDE(name) JOIN(name, LANES)

// These also serve in constant expressions. Use min() and max() to compare an integer vector with a constant, where
// these crash Intel's GPU compiler.
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
// The i-th of four values. The host writes its tables for each channel or plane with it.
#define PICK(i, a, b, c, d) ((i) == 0 ? (a) : (i) == 1 ? (b) : (i) == 2 ? (c) : (d))

typedef WIDE(int) vint;
typedef WIDE(uint) vuint;
typedef WIDE(float) vfloat;
#define to_vint WIDE(convert_int)
#define to_vfloat WIDE(convert_float)
#define as_vint WIDE(as_int)
#define as_vuint WIDE(as_uint)
#define as_vfloat WIDE(as_float)

// OpenCL C cannot index a vector with a variable, but it can index the array in one of these.
typedef union { vint all; int lane[LANES]; } int_lanes;
typedef union { vfloat all; float lane[LANES]; } float_lanes;

// LANES pixels. The channels are in the colour model's order, such as Y, U, V or R, G, B, and then comes alpha.
// The reader and the writer deal in `ints`, which hold a float sample's bits.
typedef struct { vint c[4]; } ints;
typedef struct { vfloat c[4]; } floats;

// Sets of channels have one bit for each.
enum { CHROMA_CHANNELS = 6, ALPHA_CHANNEL = 8, ALL_CHANNELS = 15 };
INLINE bool has_channel(int channels, int c) { return channels >> c & 1; }
INLINE bool is_chroma(int c) { return has_channel(CHROMA_CHANNELS, c); }

// How a row's bytes hold its samples. These are the values of `Packing` in src/format/mod.rs.
enum { WHOLE_UNITS, LUMA_IN_PAIRS, PALETTE, THREE_IN_A_WORD, LOW_BITS_FIRST, HIGH_BITS_FIRST };

// From `first` up to, but not including, `end`.
typedef struct { int first, end; } range;
INLINE int count_of(range r) { return r.end - r.first; }

// A number whose lowest `bits` bits are set, for 1 to 32 bits.
INLINE uint ones(int bits) { return 0xffffffffu >> (32 - bits); }

// Reverses the order of the lowest 2 or 4 bytes. It multiplies because Oclgrind miscomputes the usual shifts.
#define SWAP_TWO_BYTES(u) ((u) * 0x10001 >> 8 & 0xffff)
#define SWAP_BYTES(u, bytes) \
    ((bytes) == 2 ? SWAP_TWO_BYTES(u) : SWAP_TWO_BYTES((u) & 0xffff) << 16 | SWAP_TWO_BYTES((u) >> 16))

// The vector 0, 1, 2 and so on.
INLINE vint lane_numbers(void) {
    int_lanes numbers;
    UNROLL for (int i = 0; i < LANES; i++) numbers.lane[i] = i;
    return numbers.all;
}

INLINE int lane_of(vint v, int i) {
    const int_lanes lanes = {v};
    return lanes.lane[i];
}

// Shifts a row by a few pixels. With the three vectors laid end to end, lane i gets lane i + by of the middle one.
INLINE vint slide(vint before, vint middle, vint after, int by) {
    int_lanes slid;
    UNROLL for (int i = 0; i < LANES; i++)
        slid.lane[i] = lane_of(i + by < 0 ? before : i + by < LANES ? middle : after, (i + by + LANES) % LANES);
    return slid.all;
}

INLINE vfloat slide_floats(vfloat before, vfloat middle, vfloat after, int by) {
    return as_vfloat(slide(as_vint(before), as_vint(middle), as_vint(after), by));
}

// Reflects an index at the ends of a row of `count` samples, so that -1 gives 1 and `count` gives `count` - 2.
// That holds up to two samples outside. An index further out gives some index within the row.
INLINE int mirrored(int i, int count) {
    i = MAX(i, -i);
    i = min(i, 2 * count - 2 - i);
    return min(MAX(i, -i), count - 1);
}

// Adding 2^23 to a small positive float rounds it to a whole number, ties to even, and leaves that number in the
// float's low bits. GPUs run this several times faster than their conversion instructions.
#define ROUNDER 0x1p23f
INLINE vint rounded_product(vfloat v, float factor) {
    return as_vint(multiply_add(v, (vfloat)factor, (vfloat)ROUNDER)) - as_int(ROUNDER);
}

// Asks a CPU for the cache line at an address, which need not be valid. PoCL's own prefetch() does nothing.
INLINE void prefetch_line(global const uchar *address) {
#if ON_CPU && ON_POCL
    __builtin_prefetch(address);
#endif
}

// Asks for the bytes that lie eight rows below these. `bytes` is a constant of at most 512.
INLINE void prefetch_below(global const uchar *address, int bytes, int stride) {
    UNROLL for (int line = 0; line < 8; line++)
        if (64 * line < bytes) prefetch_line(address + 64 * line + 8l * stride);
}

// The columns that this work-item makes of each of its rows, a vector at a time.
//
// On a CPU that is the whole row. On a GPU it is one vector, so a loop over the range runs exactly once. That vector
// may lie beyond the row's end. Such a work-item has to go on, because the writer's barriers need its whole group.
// It reads at readable_column(), and the writer stores nothing for it.
INLINE range own_columns(int width) {
    const int first = get_global_id(0) * LANES;
    return ON_CPU ? (range){0, width} : (range){first, first + LANES};
}

// Column x, or the start of the row's last vector if x lies beyond that.
INLINE int readable_column(int x, int width) { return ON_CPU ? x : min(x, (width - 1) & -LANES); }
