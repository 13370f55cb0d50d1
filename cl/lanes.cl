// Vectors of LANES pixels, and how work-items cover a frame. Every program starts with this file.
//
// LANES              pixels in a vector: 2, 4, 8 or 16. A GPU loads and stores words, so the host picks a
//                    number whose bytes fill whole words, or else come to 1 or 2.
// ON_CPU             1: a work-item walks whole rows. 0: it takes one vector of each of its rows.
// HAS_FMA            whether the device fuses multiply and add in hardware
// FORCES_INLINING    0 where the driver is better left to decide
// ON_POCL            whether the driver is PoCL
// GROUP_X, GROUP_Y   the work-group's size

// Only multiply_add() may fuse, so that one step gives the same bytes in every program.
#pragma OPENCL FP_CONTRACT OFF
#if HAS_FMA
#define multiply_add fma
#else
#define multiply_add(a, b, c) ((a) * (b) + (c))
#endif

// Descriptions arrive as constants. Inlining and unrolling fold them away.
#if FORCES_INLINING
#define INLINE static inline __attribute__((always_inline))
#else
#define INLINE static
#endif
#define UNROLLED _Pragma("unroll") for
#if ON_CPU
#define ROLLED _Pragma("clang loop unroll(disable) vectorize(disable) interleave(disable)") for
#else
#define ROLLED _Pragma("unroll 1") for
#endif
#define KERNEL kernel __attribute__((reqd_work_group_size(GROUP_X, GROUP_Y, 1))) void

// Asks a CPU for the cache line at an address, which need not exist. PoCL's prefetch() does nothing.
#if ON_CPU && ON_POCL
#define PREFETCH(at) __builtin_prefetch(at)
#else
#define PREFETCH(at)
#endif

#define PASTE(a, b) a##b
#define JOIN(a, b) PASTE(a, b)
// Intel's GPU compiler can crash on these with an integer vector and a constant, which is for min() and max().
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define PICK(i, a, b, c, d) ((i) == 0 ? (a) : (i) == 1 ? (b) : (i) == 2 ? (c) : (d))
#define LOWEST_BIT(n) ((n) & -(n))
#define ONES(bits) (0xffffffffu >> (32 - (bits)))
#define IS_CHROMA(c) ((c) == 1 || (c) == 2)

// `Packing` in src/format/mod.rs.
#define LUMA_IN_PAIRS 1
#define PALETTE 2
#define THREE_IN_A_WORD 3
#define LOW_BITS_FIRST 4
#define HIGH_BITS_FIRST 5

// Reverses the bytes of a unit, or of each in a vector. Oclgrind gets the usual idiom wrong.
#define SWAPPED_2(u) ((u) * 0x10001 >> 8 & 0xffff)
#define SWAPPED_4(u) (SWAPPED_2((u) & 0xffff) << 16 | SWAPPED_2((u) >> 16))

#define UINT_OF_1 uchar
#define UINT_OF_2 ushort
#define UINT_OF_4 uint
#define UINT_OF(bytes) JOIN(UINT_OF_, bytes)

#define LANES_2(F) F(0), F(1)
#define LANES_4(F) LANES_2(F), F(2), F(3)
#define LANES_8(F) LANES_4(F), F(4), F(5), F(6), F(7)
#define LANES_16(F) LANES_8(F), F(8), F(9), F(10), F(11), F(12), F(13), F(14), F(15)
#define WIDE(name) JOIN(name, LANES)
// The vector whose lane i is F(i).
#define LANEWISE(type, F) ((WIDE(type))(JOIN(LANES_, LANES)(F)))

typedef WIDE(int) vint;
typedef WIDE(uint) vuint;
typedef WIDE(float) vfloat;
#define to_vint WIDE(convert_int)
#define to_vfloat WIDE(convert_float)
#define as_vint WIDE(as_int)
#define as_vuint WIDE(as_uint)
#define as_vfloat WIDE(as_float)

// Channels in the colour model's order, then alpha. Float samples travel in `ints` as their bits.
typedef struct { vint c[4]; } ints;
typedef struct { vfloat c[4]; } floats;

typedef union { vint all; int lane[LANES]; } int_lanes;

// Memory on its way in or out, with room for two vectors of four-channel pixels or one of 64-bit channels.
#define CELLS (8 * LANES)
#define CELLS_OF(cell)                                                                             \
    union {                                                                                        \
        cell by1[CELLS];                                                                           \
        JOIN(cell, 2) by2[CELLS / 2];                                                              \
        JOIN(cell, 4) by4[CELLS / 4];                                                              \
        JOIN(cell, 8) by8[CELLS / 8];                                                              \
        JOIN(cell, 16) by16[CELLS / 16];                                                           \
    }

#define OWN_INDEX(i) (i)
#define LANE_INDEX LANEWISE(int, OWN_INDEX)

INLINE int lane_of(vint v, int i) {
    int_lanes lanes = {v};
    return lanes.lane[i];
}

// Lane i takes lane i + by of the three vectors laid end to end.
INLINE vint slide(vint before, vint v, vint after, int by) {
    int_lanes b = {before}, m = {v}, a = {after};
#define SLID(i) ((i) + by < 0 ? b : (i) + by < LANES ? m : a).lane[((i) + by + LANES) % LANES]
    return LANEWISE(int, SLID);
}

INLINE vfloat slide_floats(vfloat before, vfloat v, vfloat after, int by) {
    return as_vfloat(slide(as_vint(before), as_vint(v), as_vint(after), by));
}

// For indices up to two outside 0..count. Those further out give some index within it.
INLINE int mirrored(int i, int count) {
    i = MAX(i, -i);
    i = min(i, 2 * count - 2 - i);
    return min(MAX(i, -i), count - 1);
}

// Adding 2^23 rounds to a whole number, ties to even, and leaves it in the low bits.
// GPUs run this several times faster than their conversion instructions.
#define ROUNDER 0x1p23f
INLINE vint rounded_product(vfloat v, float factor) {
    return as_vint(multiply_add(v, (vfloat)factor, (vfloat)ROUNDER)) - as_int(ROUNDER);
}

// With staged stores, work-items beyond the frame stay alive for their group's barriers.
#if ON_CPU
#define FOR_EACH_VECTOR(x, width) for (int x = 0; x < (width); x += LANES)
#define WITHIN(x, width) (x)
#else
#define FOR_EACH_VECTOR(x, width) const int x = get_global_id(0) * LANES;
#define WITHIN(x, width) min(x, ((width) - 1) & -LANES)
#endif
