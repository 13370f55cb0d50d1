// Copies rows so that they lie back to back. The writer cannot make such rows unless they are whole words.
// Each row of work-items takes one row.

KERNEL tighten(global const uchar *restrict from, long offset, int stride, global uchar *to, int2 size) {
    const long y = get_group_id(0) * GROUP_Y + get_local_id(1);
    if (y >= size.y) return;
    for (int x = get_local_id(0); x < size.x; x += GROUP_X) to[y * size.x + x] = from[offset + y * stride + x];
}
