// Packs rows of 10-bit slots, each held in a short, into their bits. Rows are zeroed to their end.
//
// PACKING    how slots lie in a row's bytes

#define GROUP_SLOTS (PACKING == THREE_IN_A_WORD ? 3 : 4)
#define GROUP_BYTES (GROUP_SLOTS + 1)

// `rows` holds the first row, the end, and the slots in each.
KERNEL pack(global const uchar *from, long from_offset, int from_stride, global uchar *to, long to_offset,
            int to_stride, int4 rows) {
    const int y = rows.s0 + get_global_id(1);
    if (y >= rows.s1) return;
    global const ushort *slots = (global const ushort *)(from + from_offset + (long)y * from_stride);
    global uchar *bytes = to + to_offset + (long)y * to_stride;
    for (int group = get_global_id(0); group * GROUP_BYTES < to_stride; group += get_global_size(0)) {
        ulong bits = 0;
        UNROLLED (int i = 0; i < GROUP_SLOTS; i++) {
            const ulong slot = group * GROUP_SLOTS + i < rows.s2 ? slots[group * GROUP_SLOTS + i] : 0;
            bits |= slot << (PACKING == HIGH_BITS_FIRST ? 30 - 10 * i : 10 * i);
        }
        UNROLLED (int i = 0; i < GROUP_BYTES; i++)
            if (group * GROUP_BYTES + i < to_stride)
                bytes[group * GROUP_BYTES + i] = bits >> (PACKING == HIGH_BITS_FIRST ? 32 - 8 * i : 8 * i);
    }
}
