// How a CPU loads a stretch of a row: in vectors of units, which it can shuffle quickly. It reads other programs'
// memory in place, so rows may be unaligned and no byte past a row's end may be touched.

#define IN_CELL IN_UNIT
typedef JOIN(IN_UNIT, 4) in_unit4;
typedef JOIN(IN_UNIT, 8) in_unit8;
typedef JOIN(IN_UNIT, 16) in_unit16;

// A packed struct tells the compiler that an address may be unaligned.
typedef struct __attribute__((packed)) { in_unit4 units; } unaligned_in4;
typedef struct __attribute__((packed)) { in_unit8 units; } unaligned_in8;
typedef struct __attribute__((packed)) { in_unit16 units; } unaligned_in16;

// The most that is loaded at once is two vectors of pixels with four channels.
enum { MOST_UNITS_LOADED = 8 * LANES };
typedef union {
    in_unit4 by4[MOST_UNITS_LOADED / 4];
    in_unit8 by8[MOST_UNITS_LOADED / 8];
    in_unit16 by16[MOST_UNITS_LOADED / 16];
    uchar byte[MOST_UNITS_LOADED * IN_UNIT_BYTES];
} loaded_units;

// Loads `bytes` bytes, which is a constant and a multiple of four units. The row has `available` bytes left.
INLINE void load_bytes(loaded_units *to, global const uchar *from, int bytes, int available) {
    const int count = bytes / IN_UNIT_BYTES;
    if (available < bytes) {
        // The row's end is copied through a second union, because indexing `to` with a variable would keep it in memory.
        loaded_units end;
        UNROLL for (int i = 0; i < MOST_UNITS_LOADED / 16; i++) if (16 * i < count) end.by16[i] = 0;
        NO_UNROLL for (int i = 0; i < available; i++) end.byte[i] = from[i];
        UNROLL for (int i = 0; i < MOST_UNITS_LOADED / 16; i++) if (16 * i < count) to->by16[i] = end.by16[i];
        return;
    }
    UNROLL for (int i = 0; i < MOST_UNITS_LOADED / 16; i++) {
        if (count % 16 == 0) {
            if (16 * i < count) to->by16[i] = ((global const unaligned_in16 *)from)[i].units;
        } else if (count % 8 == 0) {
            if (8 * i < count) to->by8[i] = ((global const unaligned_in8 *)from)[i].units;
        } else if (4 * i < count) {
            to->by4[i] = ((global const unaligned_in4 *)from)[i].units;
        }
    }
}

INLINE IN_CELL unit_at(const loaded_units *loaded, int i) {
    // Going through a vector keeps the compiler from shifting the unit out of one very long integer.
    const union { in_unit16 all; IN_UNIT lane[16]; } vector = {loaded->by16[i / 16]};
    return vector.lane[i % 16];
}
