// A blob response keeps its shade in the float's lowest bit: 1 for dark, 0 for light.
// Tagged responses stay integers, because a device may flush a tagged zero as a subnormal.

INLINE uint with_shade(float response, bool dark) { return (as_uint(response) & ~1u) | dark; }

INLINE float without_shade(uint tagged) { return as_float(tagged & ~1u); }

INLINE bool is_dark(uint tagged) { return tagged & 1; }
