// What the resize kernel and the warp kernel do to samples before and after their filters.
//
// The host defines:
//   DECODE(pixels, context)   the colour steps before the filter, from `ints` as read to `floats`
//   STEPS(pixels, context)    those after it. They end in CONVERTED, which is `ints` to write, or for a subsampled
//                             output `floats` for chroma_down.cl.
//   BORDER(pixels, context)   the steps from the border's 8-bit RGBA to CONVERTED
//   ALPHA_WEIGHTED            1 if colour is weighted by alpha, so that transparent pixels leave no fringe

// A transparent pixel has this much weight, so that a wholly transparent area keeps its colour.
#define LEAST_WEIGHT 0x1p-40f

INLINE floats decode(const source *in, ints read) {
    // The sensor levels are the only parameters of these steps.
    const colour_parameters parameters = {in->levels};
    const step_context context = {&parameters};
    floats samples = DECODE(read, &context);
    if (ALPHA_WEIGHTED) {
        samples.c[3] = samples.c[3] != 0.0f ? samples.c[3] : LEAST_WEIGHT;
        EACH_COLOUR(c) samples.c[c] *= samples.c[3];
    }
    return samples;
}

// Channel c of filtered samples, from its sum and that of their alpha.
INLINE vfloat unweighted(vfloat sum, vfloat alpha, int c) {
    if (c < 3) return alpha != 0.0f ? sum / alpha : 0.0f;
    return fabs(alpha) < 4.0f * LEAST_WEIGHT ? 0.0f : alpha;
}

// Puts the border in the lanes where `is_shown` is 0. It is -1 in the others.
INLINE CONVERTED with_border(CONVERTED pixels, vint is_shown, const step_context *context) {
    const int *rgba = context->parameters->border;
    const ints colour = {{rgba[0], rgba[1], rgba[2], rgba[3]}};
    const CONVERTED border = BORDER(colour, context);
    EACH_CHANNEL(c) pixels.c[c] = is_shown ? pixels.c[c] : border.c[c];
    return pixels;
}
