// Where the pixels of a warped picture come from. This is `Warp::source_of` of src/warp/mod.rs, a vector at a time, and
// src/warp/lens.rs describes the lenses. A pixel's centre has whole coordinates.
//
// Computing a position takes less time than reading it from a table would, and lets the view change on every frame.
// The branches here go the same way for a whole picture, so they cost next to nothing.
//
// The host defines:
//   LISTED   0 if the launch has one picture, as an argument. 1 if it has a list in a buffer, and none has a lens.

typedef struct { vfloat x, y; } points;
typedef struct { vfloat x, y, z; } rays;
typedef struct { float row[3][3]; } matrix;

enum { NO_LENS, PINHOLE, FISHEYE };
// With PREMULTIPLIED, the host has multiplied `to_plane` into `to_ray`.
enum { PREMULTIPLIED, PERSPECTIVE, EQUIRECTANGULAR };

// This is `MapParameters` in src/ops/convert/warp/parameters.rs.
typedef struct {
    int projection, lens;
    // From the output's pixels to the projection's plane, from there to the lens's rays, and from distorted points to
    // the input's pixels. Without a lens, `to_ray` leads all the way.
    matrix to_plane, to_ray, to_pixels;
    // Whether `denominator`, `prism` or a tilted sensor play a part, which they do in few lenses.
    int has_rare_terms;
    float numerator[4], denominator[3], tangential[2], prism[4];
    float limit_squared;
} warp_map;

// a * x + b * y + c.
INLINE vfloat linear(float a, vfloat x, float b, vfloat y, vfloat c) {
    return multiply_add((vfloat)a, x, multiply_add((vfloat)b, y, c));
}

INLINE rays times(matrix m, rays r) {
    vfloat parts[3];
    UNROLL for (int i = 0; i < 3; i++) parts[i] = linear(m.row[i][0], r.x, m.row[i][1], r.y, m.row[i][2] * r.z);
    return (rays){parts[0], parts[1], parts[2]};
}

INLINE rays through(points at) { return (rays){at.x, at.y, (vfloat)1.0f}; }

INLINE points on_plane(rays r) {
    const vfloat reciprocal = quotient((vfloat)1.0f, r.z);
    return (points){r.x * reciprocal, r.y * reciprocal};
}

// 1 + terms[0] * r2 + terms[1] * r2^2, and so on.
INLINE vfloat polynomial(const float *terms, int count, vfloat r2) {
    vfloat sum = terms[count - 1];
    UNROLL for (int i = count - 2; i >= -1; i--) sum = multiply_add(sum, r2, (vfloat)(i < 0 ? 1.0f : terms[i]));
    return sum;
}

// For angles within half a circle of 0, by Taylor's series. OpenCL's sin() takes any angle, and several times as long.
INLINE vfloat sine(vfloat angle) {
    const float terms[] = {-1.0f / 6, 1.0f / 120, -1.0f / 5040, 1.0f / 362880, -1.0f / 39916800};
    angle = fabs(angle) > M_PI_2_F ? copysign((vfloat)M_PI_F, angle) - angle : angle;
    return angle * polynomial(terms, 5, angle * angle);
}

INLINE vfloat cosine(vfloat angle) { return sine(M_PI_2_F - fabs(angle)); }

// In this function and the next ones, what is out of sight gets NaN, which no later step loses.
INLINE rays on_sphere(points angles) {
    const vfloat from_axis = fabs(angles.x) <= M_PI_F && fabs(angles.y) <= M_PI_2_F ? cosine(angles.y) : (vfloat)NAN;
    return (rays){sine(angles.x) * from_axis, sine(angles.y), cosine(angles.x) * from_axis};
}

INLINE points ideal_points(rays r, int lens) {
    if (lens == PINHOLE) return on_plane((rays){r.x, r.y, r.z > 0.0f ? r.z : (vfloat)NAN});
    // The small term gives a ray on the axis a direction, and so keeps one from straight behind off the centre.
    const vfloat x = r.x + 0x1p-40f, off_axis = sqrt(multiply_add(x, x, r.y * r.y));
    const vfloat factor = quotient(atan2(off_axis, r.z), off_axis);
    return (points){x * factor, r.y * factor};
}

INLINE points through_lens(const warp_map *map, rays r) {
    const points at = ideal_points(r, map->lens);
    const vfloat r2 = multiply_add(at.x, at.x, at.y * at.y);
    vfloat radial = r2 <= map->limit_squared ? polynomial(map->numerator, 4, r2) : (vfloat)NAN;
    points per_r2 = {(vfloat)map->tangential[1], (vfloat)map->tangential[0]};
    if (map->has_rare_terms) {
        radial = quotient(radial, polynomial(map->denominator, 3, r2));
        per_r2.x += map->prism[0] + map->prism[1] * r2;
        per_r2.y += map->prism[2] + map->prism[3] * r2;
    }
    // OpenCV's 2 p1 x y + p2 (r2 + 2 x^2) is x (2 p2 x + 2 p1 y) + p2 r2, and the bracket is the same for y.
    const vfloat factor = linear(2.0f * map->tangential[1], at.x, 2.0f * map->tangential[0], at.y, radial);
    const points distorted = {multiply_add(at.x, factor, per_r2.x * r2), multiply_add(at.y, factor, per_r2.y * r2)};
    const matrix m = map->to_pixels;
    if (map->has_rare_terms) return on_plane(times(m, through(distorted)));
    return (points){multiply_add(distorted.x, (vfloat)m.row[0][0], (vfloat)m.row[0][2]),
                    multiply_add(distorted.y, (vfloat)m.row[1][1], (vfloat)m.row[1][2])};
}

INLINE points source_positions(const warp_map *map, points at) {
    rays r;
    if (LISTED || map->projection == PREMULTIPLIED) {
        r = times(map->to_ray, through(at));
    } else {
        const points in_plane = on_plane(times(map->to_plane, through(at)));
        r = times(map->to_ray, map->projection == EQUIRECTANGULAR ? on_sphere(in_plane) : through(in_plane));
    }
    return LISTED || map->lens == NO_LENS ? on_plane(r) : through_lens(map, r);
}
