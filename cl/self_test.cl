// The known-answer check, which a device must pass before its first frame. It reads one row of 8-bit RGB, and writes a row
// for each construct that the other kernels rely on. `ANSWERS` in src/ops/self_test.rs has them in the same order.

INLINE ints bytes_of(floats p) { return quantise(p, 255.0f, 255.0f); }

INLINE ints answer(ints p, int row, int items) {
    floats f = to_floats(p);
    switch (row) {
    case 1:
        EACH_COLOUR(c) p.c[c] = slide(0, p.c[c], 0, -1) ^ as_vint(running_sums(terms_of(p.c[c])).part[0]);
        return p;
    case 2:
        return (ints){{LARGEST(p), SMALLEST(p), p.c[0] > p.c[1] ? p.c[2] : saturate(2 * p.c[2] - 100, 255)}};
    case 3:
        EACH_COLOUR(c) f.c[c] = multiply_add(f.c[c], (vfloat)1.5f, (vfloat)-64.0f);
        return bytes_of(f);
    case 4:
        EACH_COLOUR(c) f.c[c] = p.c[c] < 128 ? (f.c[c] + 0x1p26f) - 0x1p26f : f.c[c] * INFINITY * (f.c[c] - f.c[c]);
        return bytes_of(f);
    case 5:
        EACH_COLOUR(c) p.c[c] = rounded_quotient(255 * 4096, p.c[c]);
        return p;
    case 6:
        EACH_COLOUR(c) f.c[c] = raised(f.c[c] * f.c[c], 0.5f);
        return bytes_of(f);
    case 7:
        EACH_COLOUR(c) f.c[c] += 2048.0f;
        f = from_halves(to_halves(f));
        EACH_COLOUR(c) p.c[c] = to_vint(f.c[c]);
        return p;
    case 8:
        EACH_COLOUR(c) p.c[c] = to_vint(WIDE(convert_ulong)(p.c[c]) * 0x1fedcba98ul >> 29);
        return p;
    case 9:
        EACH_COLOUR(c) p.c[c] += items - GROUP_X * GROUP_Y;
    }
    return p;
}

KERNEL self_test(SOURCE_PARAMETERS, global uchar *out_buffer, frame_pair frames) {
    local uint4 staging[STAGING_SIZE];
    const source in = source_in((source_buffers){{SOURCE_ARGUMENTS}}, frames.in);
    const target out = target_in(out_buffer, frames.out, frames.rows, staging);
    local int items;
    if (get_local_id(0) + get_local_id(1) == 0) items = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_inc(&items);
    barrier(CLK_LOCAL_MEM_FENCE);
    const range columns = own_columns(in.width);
    for (int x = columns.first; x < columns.end; x += LANES) {
        ints samples = answer(read_pixels(&in, readable_column(x, in.width), 0), get_global_id(1), items);
        EACH_COLOUR(c) samples.c[c] &= 255;
        write_pixels(&out, &samples, x, get_global_id(1));
    }
}
