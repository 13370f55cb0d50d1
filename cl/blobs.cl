// Determinant-of-Hessian blobs from a padded 32-bit integral image.
//
// An octave has LAYERS planes of responses, `grid` in size and sampled every `step` pixels.
// `tally` holds the number of candidates, their histogram, and how many of each bin have been sorted.
//
// The host defines:
//   BINS    the bins of the histogram
//   TALLY   the words in the tally, after which the sorted candidates follow

enum { LAYERS = 4 };
// Where the tally's three parts start.
enum { CANDIDATES = 0, HISTOGRAM = 1, SORTED = HISTOGRAM + BINS };

typedef struct { float x, y, scale; uint response; } candidate;

// A filter is three lobes wide.
INLINE int lobe_of(int step, int layer) { return 2 * step * (layer + 1) + 1; }

// The first cell, and the end, of those that lie at least `reach` pixels from every edge.
INLINE int4 cells_within(int reach, int2 size, int step) {
    return ((int4)((int2)reach, size - reach) + step - 1) >> popcount(step - 1);
}

// How a filter treats the frame's edges. WITHIN_FRAME is for one that does not reach them. CUT takes each lobe's mean
// over the pixels that are left of it. REPEATED sees the edge pixels repeated outwards.
enum { WITHIN_FRAME, CUT, REPEATED };

typedef struct { global const uint *table; int2 size, centre; } place;

// The sum of the pixels above and left of a corner that is counted from the centre. The table may wrap.
INLINE uint sum_before(place p, int edges, int x, int y) {
    const int stride = p.size.x + 1;
    if (edges == WITHIN_FRAME) return (p.table + (long)p.centre.y * stride + p.centre.x)[y * stride + x];
    const int2 wanted = p.centre + (int2)(x, y), near = clamp(wanted, (int2)0, p.size);
    global const uint *edge = p.table + (long)near.y * stride + near.x;
    if (edges == CUT) return *edge;
    // Where pixels repeat, the table goes on in straight lines.
    const int2 inwards = clamp(near - wanted, (int2)-1, (int2)1);
    const uint2 beyond = abs(near - wanted);
    global const uint *inner = edge + inwards.y * stride;
    const uint on_edge = edge[0] + beyond.x * (edge[0] - edge[inwards.x]);
    const uint on_inner = inner[0] + beyond.x * (inner[0] - inner[inwards.x]);
    return on_edge + beyond.y * (on_edge - on_inner);
}

// The sum and the area of columns left..right and rows top..bottom.
INLINE int2 box(place p, int edges, int left, int right, int top, int bottom) {
    const int2 first = p.centre + (int2)(left, top), end = p.centre + (int2)(right, bottom) + 1;
    const int2 sides = clamp(end, (int2)0, p.size) - clamp(first, (int2)0, p.size);
    const uint sum = sum_before(p, edges, right + 1, bottom + 1) - sum_before(p, edges, left, bottom + 1) -
                     sum_before(p, edges, right + 1, top) + sum_before(p, edges, left, top);
    return (int2)(as_int(sum), sides.x * sides.y);
}

// The outer lobes less twice the middle one. Whole numbers keep it exactly 0 on a flat picture.
INLINE float second_difference(int edges, int2 all, int2 middle, int lobe) {
    if (edges != CUT) return all.x - 3 * middle.x;
    const int2 outer = all - middle;
    const float excess = (long)outer.x * middle.y - (long)middle.x * outer.y;
    return excess / ((float)max(outer.y, 1) * middle.y) * (2 * lobe * (2 * lobe - 1));
}

INLINE float cross_difference(int edges, int2 a, int2 b, int2 c, int2 d, int lobe) {
    if (edges != CUT) return a.x + b.x - c.x - d.x;
    if (min(a.y, b.y) == 0) return 0.0f;
    return ((float)a.x / a.y + (float)b.x / b.y - (float)c.x / c.y - (float)d.x / d.y) * (lobe * lobe);
}

INLINE uint response_at(place p, int edges, int lobe, float weight) {
    const int reach = 3 * lobe / 2, side = lobe - 1, middle = lobe / 2;
    const float xx = second_difference(edges, box(p, edges, -reach, reach, -side, side),
                                       box(p, edges, -middle, middle, -side, side), lobe);
    const float yy = second_difference(edges, box(p, edges, -side, side, -reach, reach),
                                       box(p, edges, -side, side, -middle, middle), lobe);
    const float xy = cross_difference(edges, box(p, edges, -lobe, -1, -lobe, -1), box(p, edges, 1, lobe, 1, lobe),
                                      box(p, edges, 1, lobe, -lobe, -1), box(p, edges, -lobe, -1, 1, lobe), lobe);
    const float skew = 0.9f * (xy * weight);
    return with_shade((xx * weight) * (yy * weight) - skew * skew, xx + yy > 0.0f);
}

// A filter that is larger than the frame would only respond to its overall shading, so its layer is left out.
INLINE bool fits(int lobe, int2 size) { return 3 * lobe <= min(size.x, size.y); }

// The part of a range of cells that this work-item takes. A CPU's takes all, in a loop that its compiler vectorises.
// A GPU's takes at most one.
INLINE range own_cells(int first, int end) {
    const int x = get_global_id(0);
    return ON_CPU ? (range){first, end} : (range){x, x >= first && x < end ? x + 1 : x};
}

INLINE void respond_within_frame(global uint *out, global const uint *table, int2 size, range cells, int y, int step,
                                 int layer, float weight) {
    for (int x = cells.first; x < cells.end; x++)
        out[x] = response_at((place){table, size, (int2)(x * step, y * step)}, WITHIN_FRAME, lobe_of(step, layer), weight);
}

// `weights` are the reciprocals of white times each filter's area.
KERNEL blob_responses(global const uint *restrict table, int2 size, global uint *restrict responses,
                      int2 grid, int step, float4 weights) {
    const int y = get_global_id(1);
    UNROLL for (int layer = 0; layer < LAYERS; layer++) {
        const int lobe = lobe_of(step, layer);
        if (y >= grid.y || !fits(lobe, size)) return;
        const int4 inner = cells_within(3 * lobe / 2, size, step);
        const int whole = y >= inner.s1 && y < inner.s3 ? max(inner.s2 - inner.s0, 0) : 0;
        global uint *out = responses + ((long)layer * grid.y + y) * grid.x;
        const float weight = PICK(layer, weights.s0, weights.s1, weights.s2, weights.s3);
        const range uncut = own_cells(inner.s0, inner.s0 + whole), cut = own_cells(0, grid.x - whole);
        // The first two octaves have nearly all cells. PoCL vectorises their loops once the step is a constant.
        if (ON_CPU && ON_POCL && step == 1) respond_within_frame(out, table, size, uncut, y, 1, layer, weight);
        else if (ON_CPU && ON_POCL && step == 2) respond_within_frame(out, table, size, uncut, y, 2, layer, weight);
        else respond_within_frame(out, table, size, uncut, y, step, layer, weight);
        for (int i = cut.first; i < cut.end; i++) {
            const int x = i < inner.s0 ? i : i + whole;
            out[x] = response_at((place){table, size, (int2)(x, y) * step}, CUT, lobe, weight);
        }
    }
}

// Eight bins for each doubling of the response, up to 1.
INLINE int bin_of(uint response) { return clamp((int)(response >> 20) - 127 * 8 + BINS, 0, BINS - 1); }

typedef struct { global const uint *centre; int2 cell, grid; } neighbourhood;

// A step of -1, 0 or 1 from a cell. One that would leave the grid goes the other way, so a peak on the edge stays there.
INLINE int step_within(int cell, int by, int cells) { return cell + by < 0 || cell + by >= cells ? -by : by; }

// The response so many cells to the right and down, and so many layers up.
INLINE float near(neighbourhood n, int right, int down, int up) {
    const long row = (long)up * n.grid.y + step_within(n.cell.y, down, n.grid.y);
    return without_shade(n.centre[row * n.grid.x + step_within(n.cell.x, right, n.grid.x)]);
}

INLINE bool is_within_a_cell(float3 shift) { return fabs(shift.x) < 1.0f && fabs(shift.y) < 1.0f && fabs(shift.z) < 1.0f; }

// Whether a response is a peak. If so, `found` gets its fitted response, and its shift from the cell.
INLINE bool fit_peak(candidate *found, global const uint *here, int2 cell, int2 grid, bool is_cut) {
    const neighbourhood n = {here, cell, grid};
    const float value = near(n, 0, 0, 0);
    // Of equal neighbours, the first in memory is the peak.
    for (int i = 0; i < 27; i++) {
        const int right = i % 3 - 1, down = i / 3 % 3 - 1;
        if (step_within(cell.x, right, grid.x) != right || step_within(cell.y, down, grid.y) != down) continue;
        const float other = near(n, right, down, i / 9 - 1);
        if (i < 13 ? value <= other : value < other) return false;
    }

    const float3 ahead = (float3)(near(n, 1, 0, 0), near(n, 0, 1, 0), near(n, 0, 0, 1));
    const float3 behind = (float3)(near(n, -1, 0, 0), near(n, 0, -1, 0), near(n, 0, 0, -1));
    // In units of `value`, so that the determinant of a faint peak does not underflow.
    const float3 slope = 0.5f * (ahead - behind) / value;
    const float3 bend = ((ahead - value) + (behind - value)) / value;
    const float3 twist =
        0.25f / value *
        (float3)((near(n, 0, 1, 1) - near(n, 0, -1, 1)) - (near(n, 0, 1, -1) - near(n, 0, -1, -1)),
                 (near(n, 1, 0, 1) - near(n, -1, 0, 1)) - (near(n, 1, 0, -1) - near(n, -1, 0, -1)),
                 (near(n, 1, 1, 0) - near(n, -1, 1, 0)) - (near(n, 1, -1, 0) - near(n, -1, -1, 0)));
    const float3 a = (float3)(bend.x, twist.z, twist.y), b = (float3)(twist.z, bend.y, twist.x),
                 c = (float3)(twist.y, twist.x, bend.z);
    float3 shift =
        -(slope.x * cross(b, c) + slope.y * cross(c, a) + slope.z * cross(a, b)) / dot(a, cross(b, c));
    // Cut filters make a lopsided peak, which may only fit one axis at a time.
    if (is_cut && !is_within_a_cell(shift)) shift = -slope / bend;
    if (!is_within_a_cell(shift)) return false;

    const float fitted = value * (1.0f + 0.5f * fmax(dot(slope, shift), 0.0f));
    *found = (candidate){shift.x, shift.y, shift.z, with_shade(fitted, is_dark(*here))};
    return true;
}

// A cut filter also answers to the gap between a blob and the edge. With the edge repeated, a gap's
// response all but goes, while a blob keeps a quarter even when a corner cuts it.
#define LEAST_SHARE_WHEN_REPEATED 0.15f

// No two peaks touch, so `candidates` has room for all of them.
KERNEL blob_peaks(global const uint *restrict table, int2 size, global const uint *restrict responses, int2 grid,
                  int step, float4 weights, float threshold, global uint *tally, global candidate *candidates) {
    const int y = get_global_id(1);
    for (int layer = 1; layer < LAYERS - 1; layer++) {
        if (y >= grid.y || !fits(lobe_of(step, layer + 1), size)) return;
        const int lobe = lobe_of(step, layer);
        const int4 inner = cells_within(3 * lobe_of(step, layer + 1) / 2 + step, size, step);
        global const uint *row = responses + ((long)layer * grid.y + y) * grid.x;
        const range cells = own_cells(0, grid.x);
        for (int x = cells.first; x < cells.end; x++) {
            candidate fit;
            if (!(without_shade(row[x]) > threshold)) continue;
            const bool is_cut = x < inner.s0 || x >= inner.s2 || y < inner.s1 || y >= inner.s3;
            if (!fit_peak(&fit, row + x, (int2)(x, y), grid, is_cut)) continue;
            if (is_cut) {
                const place here = {table, size, (int2)(x, y) * step};
                const uint repeated = response_at(here, REPEATED, lobe, layer == 1 ? weights.s1 : weights.s2);
                const float least = fmax(threshold, LEAST_SHARE_WHEN_REPEATED * without_shade(row[x]));
                if (!(without_shade(repeated) > least)) continue;
            }
            candidates[atomic_inc(&tally[CANDIDATES])] = (candidate){
                (x + fit.x) * step, (y + fit.y) * step, 0.4f * (lobe + 2 * step * fit.scale), fit.response};
            atomic_inc(&tally[HISTOGRAM + bin_of(fit.response)]);
        }
    }
}

// Orders the candidates by their bins, strongest first, so that the host reads only as many as it needs.
KERNEL blob_sort(global uint *tally, global const candidate *candidates) {
    global candidate *sorted = (global candidate *)(tally + TALLY);
    for (uint i = get_global_id(0), count = tally[CANDIDATES]; i < count; i += get_global_size(0)) {
        const int own = bin_of(candidates[i].response);
        uint stronger = 0;
        for (int bin = own + 1; bin < BINS; bin++) stronger += tally[HISTOGRAM + bin];
        sorted[stronger + atomic_inc(&tally[SORTED + own])] = candidates[i];
    }
}
