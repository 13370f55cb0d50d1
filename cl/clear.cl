// Zeroes a rectangle of words.

KERNEL clear(global uchar *buffer, long offset, int stride, int2 size) {
    const int y = get_global_id(1);
    if (y >= size.y) return;
    global uint *row = (global uint *)(buffer + offset + (long)y * stride);
    for (int x = get_global_id(0); x < size.x; x += get_global_size(0)) row[x] = 0;
}
