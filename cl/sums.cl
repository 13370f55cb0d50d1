// The integral image, in two launches that share nothing between work-groups. The first sums each
// column down to the top of each band of rows. In the second, one work-group finishes each band.
//
// The bands are grouped in runs. For each channel, `columns` has a row of `vectors` sums for each
// band, from the top of its run on, and then one for each run, from the top of the frame on.
//
// Sums come one at a time (`total`) and as vectors (`sums`).
//
// SUM_TYPE       uint, ulong, double or float
// SUM_PARTS      2 when a sum is a float and its rounding error
// SOFT_DOUBLES   1: a sum is a double's bits in a ulong, and doubles.cl adds them
// IN_FLOAT       whether samples are floats
// SQUARED        whether to sum squares

#if defined(cl_khr_fp64)
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

typedef WIDE(SUM_TYPE) vsum;
typedef struct { SUM_TYPE part[SUM_PARTS]; } total;
typedef struct { vsum part[SUM_PARTS]; } sums;
typedef union { vsum all; SUM_TYPE lane[LANES]; } sum_lanes;

#define EACH_IN_CHANNEL(c) UNROLLED (int c = 0; c < IN_CHANNELS; c++)
#define COLUMN_SUMS(row, c, x) columns[((long)(row) * IN_CHANNELS + (c)) * vectors + (x) / LANES]
#define COLUMN_PARAMETERS global sums *restrict columns, int vectors, int band_rows, int bands, int run_bands
#define EACH_PART(p) UNROLLED (int p = 0; p < SUM_PARTS; p++)

#if SOFT_DOUBLES
INLINE total add_totals(total a, total b) { return (total){{add_doubles(a.part[0], b.part[0])}}; }

INLINE sums add_sums(sums a, sums b) {
    const sum_lanes first = {a.part[0]}, second = {b.part[0]};
#define ADDED(i) add_doubles(first.lane[i], second.lane[i])
    return (sums){{LANEWISE(ulong, ADDED)}};
}
#else
#if SUM_PARTS == 1
#define DEFINE_ADD(name, type, part_type)                                                          \
    INLINE type name(type a, type b) { return (type){{a.part[0] + b.part[0]}}; }
#else
// The error of adding the large parts is recovered exactly, and joins the small parts.
#define DEFINE_ADD(name, type, part_type)                                                          \
    INLINE type name(type a, type b) {                                                             \
        const part_type sum = a.part[0] + b.part[0], from_b = sum - a.part[0];                     \
        part_type error = (a.part[0] - (sum - from_b)) + (b.part[0] - from_b);                     \
        error = fabs(sum) < INFINITY ? error + (a.part[1] + b.part[1]) : 0.0f;                     \
        const part_type large = sum + error;                                                       \
        return (type){{large, fabs(large) < INFINITY ? error - (large - sum) : 0.0f}};             \
    }
#endif
DEFINE_ADD(add_totals, total, SUM_TYPE)
DEFINE_ADD(add_sums, sums, vsum)
#endif

INLINE sums terms_of(vint samples) {
#if SOFT_DOUBLES
#define WIDENED(i) double_of_float(lane_of(samples, i), SQUARED)
    return (sums){{LANEWISE(ulong, WIDENED)}};
#elif IN_FLOAT
    const vsum v = WIDE(JOIN(convert_, SUM_TYPE))(as_vfloat(samples));
    return (sums){{SQUARED ? v * v : v}};
#else
    const vuint v = as_vuint(samples);
    return (sums){{WIDE(JOIN(convert_, SUM_TYPE))(SQUARED ? v * v : v)}};
#endif
}

INLINE sums in_every_lane(total t) {
    sums s;
    EACH_PART(p) s.part[p] = t.part[p];
    return s;
}

INLINE total last_lane(sums s) {
    total t;
    EACH_PART(p) t.part[p] = ((sum_lanes){s.part[p]}).lane[LANES - 1];
    return t;
}

// Lane i takes lane i - by, or zero.
INLINE sums earlier_lanes(sums s, int by) {
    EACH_PART(p) {
        const sum_lanes from = {s.part[p]};
#define EARLIER(i) ((i) < by ? (SUM_TYPE)0 : from.lane[((i) - by + LANES) % LANES])
        s.part[p] = LANEWISE(SUM_TYPE, EARLIER);
    }
    return s;
}

// Lane i becomes the sum of lanes 0 to i.
INLINE sums running_sums(sums s) {
    UNROLLED (int by = 1; by < LANES; by *= 2) s = add_sums(s, earlier_lanes(s, by));
    return s;
}
