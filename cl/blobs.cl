// Determinant-of-Hessian blobs from a padded 32-bit integral image.
//
// An octave has LAYERS planes of responses, `grid` in size and sampled every `step` pixels.
// `tally` holds the number of kept blobs, the number of candidates, and the candidates' histogram.
//
// BINS    bins of the histogram

#define LAYERS 4
#define KEPT 0
#define CANDIDATES 1
#define HISTOGRAM 2

typedef struct { float x, y, scale; uint response; } candidate;
typedef struct { float x, y, scale, response; uint dark; } blob;

// A filter is three lobes wide.
INLINE int lobe_of(int step, int layer) { return 2 * step * (layer + 1) + 1; }

// The first cell, and the end, of those that lie at least `reach` pixels from every edge.
INLINE int4 cells_within(int reach, int2 size, int step) {
    return ((int4)((int2)reach, size - reach) + step - 1) >> popcount(step - 1);
}

// The sum of columns left..right and rows top..bottom, counted from `centre`. The table may wrap.
INLINE int box(global const uint *centre, int stride, int left, int right, int top, int bottom) {
    global const uint *above = centre + top * stride, *below = centre + (bottom + 1) * stride;
    return as_int(below[right + 1] - below[left] - above[right + 1] + above[left]);
}

INLINE uint response_at(global const uint *centre, int stride, int lobe, float weight) {
    const int reach = 3 * lobe / 2, side = lobe - 1, middle = lobe / 2;
#define BOX(left, right, top, bottom) box(centre, stride, left, right, top, bottom)
    const int xx = BOX(-reach, reach, -side, side) - 3 * BOX(-middle, middle, -side, side);
    const int yy = BOX(-side, side, -reach, reach) - 3 * BOX(-side, side, -middle, middle);
    const int xy = BOX(-lobe, -1, -lobe, -1) + BOX(1, lobe, 1, lobe) - BOX(1, lobe, -lobe, -1) -
                   BOX(-lobe, -1, 1, lobe);
    const float skew = 0.9f * (xy * weight);
    return with_shade((xx * weight) * (yy * weight) - skew * skew, xx + yy > 0);
}

// A CPU's work-item walks a row, in a loop that its compiler vectorises. A GPU's takes one cell.
#if ON_CPU
#define FOR_EACH_CELL(x, first, end) for (int x = first; x < end; x++)
#else
#define FOR_EACH_CELL(x, first, end) for (int x = get_global_id(0); x >= first && x < end; x = end)
#endif

// Cells where a filter does not fit are left unwritten, and no peak reads them.
// `weights` are the reciprocals of white times each filter's area.
KERNEL blob_responses(global const uint *restrict table, int2 size, global uint *restrict responses,
                      int2 grid, int step, float4 weights) {
    const int y = get_global_id(1), stride = size.x + 1;
    global const uint *row = table + (long)y * step * stride;
    UNROLLED (int layer = 0; layer < LAYERS; layer++) {
        const int lobe = lobe_of(step, layer);
        const int4 inner = cells_within(3 * lobe / 2, size, step);
        if (y < inner.s1 || y >= inner.s3) return;
        global uint *out = responses + ((long)layer * grid.y + y) * grid.x;
        const float weight = PICK(layer, weights.s0, weights.s1, weights.s2, weights.s3);
        FOR_EACH_CELL(x, inner.s0, inner.s2) out[x] = response_at(row + x * step, stride, lobe, weight);
    }
}

// Eight bins for each doubling of the response, up to 1.
INLINE int bin_of(uint response) { return clamp((int)(response >> 20) - 127 * 8 + BINS, 0, BINS - 1); }

// Whether a response is a peak. If so, `found` gets its fitted response, and its shift from the cell.
INLINE bool fit_peak(candidate *found, global const uint *here, int stride, long area) {
#define AT(right, down, up) without_shade(here[(up) * area + (down) * stride + (right)])
    const float value = AT(0, 0, 0);
    // Of equal neighbours, the first in memory is the peak.
    for (int i = 0; i < 27; i++) {
        const float other = AT(i % 3 - 1, i / 3 % 3 - 1, i / 9 - 1);
        if (i < 13 ? value <= other : value < other) return false;
    }

    const float3 ahead = (float3)(AT(1, 0, 0), AT(0, 1, 0), AT(0, 0, 1));
    const float3 behind = (float3)(AT(-1, 0, 0), AT(0, -1, 0), AT(0, 0, -1));
    // In units of `value`, so that the determinant of a faint peak does not underflow.
    const float3 slope = 0.5f * (ahead - behind) / value;
    const float3 bend = ((ahead - value) + (behind - value)) / value;
    const float3 twist =
        0.25f / value *
        (float3)((AT(0, 1, 1) - AT(0, -1, 1)) - (AT(0, 1, -1) - AT(0, -1, -1)),
                 (AT(1, 0, 1) - AT(-1, 0, 1)) - (AT(1, 0, -1) - AT(-1, 0, -1)),
                 (AT(1, 1, 0) - AT(-1, 1, 0)) - (AT(1, -1, 0) - AT(-1, -1, 0)));
    const float3 a = (float3)(bend.x, twist.z, twist.y), b = (float3)(twist.z, bend.y, twist.x),
                 c = (float3)(twist.y, twist.x, bend.z);
    const float3 shift =
        -(slope.x * cross(b, c) + slope.y * cross(c, a) + slope.z * cross(a, b)) / dot(a, cross(b, c));
    if (!(fabs(shift.x) < 1.0f && fabs(shift.y) < 1.0f && fabs(shift.z) < 1.0f)) return false;

    const float fitted = value * (1.0f + 0.5f * fmax(dot(slope, shift), 0.0f));
    *found = (candidate){shift.x, shift.y, shift.z, with_shade(fitted, is_dark(*here))};
    return true;
}

// No two peaks touch, so `candidates` has room for all of them.
KERNEL blob_peaks(global const uint *restrict responses, int2 size, int2 grid, int step,
                  float threshold, global uint *tally, global candidate *candidates) {
    const int y = get_global_id(1);
    const long area = (long)grid.x * grid.y;
    for (int layer = 1; layer < LAYERS - 1; layer++) {
        const int4 inner = cells_within(3 * lobe_of(step, layer + 1) / 2 + step, size, step);
        if (y < inner.s1 || y >= inner.s3) return;
        global const uint *row = responses + layer * area + (long)y * grid.x;
        FOR_EACH_CELL(x, inner.s0, inner.s2) {
            candidate fit;
            if (!(without_shade(row[x]) > threshold && fit_peak(&fit, row + x, grid.x, area))) continue;
            candidates[atomic_inc(&tally[CANDIDATES])] =
                (candidate){(x + fit.x) * step, (y + fit.y) * step,
                            0.4f * (lobe_of(step, layer) + 2 * step * fit.scale), fit.response};
            atomic_inc(&tally[HISTOGRAM + bin_of(fit.response)]);
        }
    }
}

// Keeps whole bins, strongest first, until they hold `wanted` blobs. That set does not depend on
// the order in which the candidates were found.
KERNEL blob_select(global uint *tally, global const candidate *candidates, uint wanted,
                   global blob *kept) {
    uint stronger = 0;
    int weakest_bin = BINS;
    for (int bin = BINS - 1; bin >= 0; bin--) {
        weakest_bin -= stronger < wanted;
        stronger += tally[HISTOGRAM + bin];
    }
    for (uint i = get_global_id(0), count = tally[CANDIDATES]; i < count; i += get_global_size(0)) {
        const candidate c = candidates[i];
        if (bin_of(c.response) >= weakest_bin)
            kept[atomic_inc(&tally[KEPT])] =
                (blob){c.x, c.y, c.scale, without_shade(c.response), is_dark(c.response)};
    }
}
