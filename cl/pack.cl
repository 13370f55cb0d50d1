// Packs rows of 10-bit samples, each held in a short, into their bits. Rows are filled with zeros to their end.
//
// The host defines:
//   OUT_PACKING    how the samples lie in a row's bytes

// A group is the fewest samples that fill whole bytes: three in a word, or else four in five bytes.
enum { GROUP_SAMPLES = OUT_PACKING == THREE_IN_A_WORD ? 3 : 4, GROUP_BYTES = OUT_PACKING == THREE_IN_A_WORD ? 4 : 5 };

KERNEL pack(global const uchar *from, long from_offset, int from_stride, global uchar *to, long to_offset,
            int to_stride, range rows, int row_samples) {
    const int y = rows.first + get_global_id(1);
    if (y >= rows.end) return;
    global const ushort *samples = (global const ushort *)(from + from_offset + (long)y * from_stride);
    global uchar *bytes = to + to_offset + (long)y * to_stride;
    for (int group = get_global_id(0); group * GROUP_BYTES < to_stride; group += get_global_size(0)) {
        ulong bits = 0;
        UNROLL for (int i = 0; i < GROUP_SAMPLES; i++) {
            const ulong sample = group * GROUP_SAMPLES + i < row_samples ? samples[group * GROUP_SAMPLES + i] : 0;
            bits |= sample << (OUT_PACKING == HIGH_BITS_FIRST ? 30 - 10 * i : 10 * i);
        }
        UNROLL for (int i = 0; i < GROUP_BYTES; i++)
            if (group * GROUP_BYTES + i < to_stride)
                bytes[group * GROUP_BYTES + i] = bits >> (OUT_PACKING == HIGH_BITS_FIRST ? 32 - 8 * i : 8 * i);
    }
}
