// Zeroes a rectangle, in words if it is made of whole ones.

KERNEL clear(global uchar *buffer, long offset, int stride, int2 size) {
    const int y = get_global_id(1);
    if (y >= size.y) return;
    global uchar *row = buffer + offset + (long)y * stride;
    if ((offset | stride | size.x) % 4 == 0)
        for (int x = get_global_id(0); x < size.x / 4; x += get_global_size(0)) ((global uint *)row)[x] = 0;
    else
        for (int x = get_global_id(0); x < size.x; x += get_global_size(0)) row[x] = 0;
}
