"""Checks that demosaicing is 3 dB ahead of bayer2rgb on scikit-image's photographs, at odd sizes."""

import sys

import numpy as np
from skimage import data

from elements import run, shaped_like


def psnr(photo, pattern, bits, element):
    height, width = photo.shape[:2]
    rows, columns = np.indices((height, width))
    channels = np.array(["rgb".index(letter) for letter in pattern])[rows % 2 * 2 + columns % 2]
    mosaic = photo[rows, columns, channels].astype(f"<u{bits // 8}") * (257 if bits == 16 else 1)
    # Rows are padded to four samples, which capssetter hides.
    padded = np.pad(mosaic, ((0, 0), (0, -width % 4)))
    name, output = (pattern, "RGBA") if bits == 8 else (f"{pattern}16le", "RGBA64_LE")
    elements = f"capssetter caps=video/x-bayer,width={width} ! {element} ! video/x-raw,format={output}"
    result = shaped_like(run(padded, name, elements, "bayer")[0], np.empty((height, width, 4), mosaic.dtype))
    error = result[..., :3] / (2**bits - 1) - photo / 255
    return -10 * np.log10(np.mean(error[:298, :448] ** 2))


def main():
    photos = [getattr(data, name)()[:299, :451] for name in ("astronaut", "chelsea", "coffee")]
    gains = []
    for pattern in ("bggr", "gbrg", "grbg", "rggb"):
        # GStreamer 1.22's bayer2rgb has only 8 bits, and crashes at odd sizes.
        theirs = np.array([psnr(photo[:298, :448], pattern, 8, "bayer2rgb") for photo in photos])
        for bits in (8, 16):
            gain = [psnr(photo, pattern, bits, "gpucolorconvert") for photo in photos] - theirs
            print(f"{pattern}, {bits} bits: ahead of bayer2rgb's {theirs.round(1)} dB by {gain.round(1)}")
            gains.append(gain.min())
    return int(min(gains) < 3)


if __name__ == "__main__":
    sys.exit(main())
