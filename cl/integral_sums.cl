// The integral image takes two launches, in neither of which work-groups have to wait for each other.
//
// The frame is cut into bands of rows. integral_columns.cl sums each column down to the top of each band. Then
// integral_finish.cl has one work-group finish each band: it carries the column sums on down, and adds along each row.
//
// So that the first launch has enough work-items, bands are grouped in runs. Its result, `columns`, has one row for
// each band, with the sums from the top of that band's run. Then it has one row for each run, with the sums from the
// top of the frame. A band's true column sums are its own row plus its run's.
//
// A `total` is one sum, and `sums` are a vector of them.
//
// The host defines:
//   SUM_TYPE       uint, ulong, double or float
//   SUM_PARTS      2 when a sum is a float and its rounding error, else 1
//   SOFT_DOUBLES   1 when a sum is a double's bits in a ulong, which doubles.cl adds
//   IN_FLOAT       whether samples are floats
//   SQUARED        whether to sum their squares

#if defined(cl_khr_fp64)
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

typedef WIDE(SUM_TYPE) vsum;
typedef struct { SUM_TYPE part[SUM_PARTS]; } total;
typedef struct { vsum part[SUM_PARTS]; } sums;
typedef union { vsum all; SUM_TYPE lane[LANES]; } sum_lanes;

// The shape of `columns`. This is `Bands` in src/ops/integral.rs.
typedef struct { int vectors_across, rows_per_band, count, per_run; } bands;

// The entry of `columns` for the vector at pixel x. `row` is a band's number, or the number of bands plus a run's.
INLINE long column_index(bands b, int row, int c, int x) {
    return ((long)row * IN_CHANNELS + c) * b.vectors_across + x / LANES;
}

#if SOFT_DOUBLES
INLINE total add_totals(total a, total b) { return (total){{add_doubles(a.part[0], b.part[0])}}; }

INLINE sums add_sums(sums a, sums b) {
    sum_lanes sum = {a.part[0]};
    const sum_lanes other = {b.part[0]};
    UNROLL for (int i = 0; i < LANES; i++) sum.lane[i] = add_doubles(sum.lane[i], other.lane[i]);
    return (sums){{sum.all}};
}
#elif SUM_PARTS == 1
INLINE total add_totals(total a, total b) { return (total){{a.part[0] + b.part[0]}}; }
INLINE sums add_sums(sums a, sums b) { return (sums){{a.part[0] + b.part[0]}}; }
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
DEFINE_ADD(add_totals, total, SUM_TYPE)
DEFINE_ADD(add_sums, sums, vsum)
#endif

INLINE sums terms_of(vint samples) {
#if SOFT_DOUBLES
    sum_lanes widened;
    UNROLL for (int i = 0; i < LANES; i++) widened.lane[i] = double_of_float(lane_of(samples, i), SQUARED);
    return (sums){{widened.all}};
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
    UNROLL for (int p = 0; p < SUM_PARTS; p++) s.part[p] = t.part[p];
    return s;
}

INLINE total last_lane(sums s) {
    total t;
    UNROLL for (int p = 0; p < SUM_PARTS; p++) t.part[p] = ((sum_lanes){s.part[p]}).lane[LANES - 1];
    return t;
}

// Lane i takes lane i - by, or zero.
INLINE sums earlier_lanes(sums s, int by) {
    UNROLL for (int p = 0; p < SUM_PARTS; p++) {
        const sum_lanes from = {s.part[p]};
        sum_lanes earlier;
        UNROLL for (int i = 0; i < LANES; i++) earlier.lane[i] = i < by ? (SUM_TYPE)0 : from.lane[(i - by + LANES) % LANES];
        s.part[p] = earlier.all;
    }
    return s;
}

// Lane i becomes the sum of lanes 0 to i.
INLINE sums running_sums(sums s) {
    UNROLL for (int by = 1; by < LANES; by *= 2) s = add_sums(s, earlier_lanes(s, by));
    return s;
}
