"""Compares gpuconvertscale's methods with the filters of Pillow and cv2 that the manual says they equal."""

import sys

import cv2
import numpy as np
from PIL import Image

from elements import report, through

PILLOW = {
    "bilinear2": Image.Resampling.BILINEAR,
    "catrom": Image.Resampling.BICUBIC,
    "lanczos": Image.Resampling.LANCZOS,
}
CV2 = {"nearest-neighbour": cv2.INTER_NEAREST_EXACT, "bilinear": cv2.INTER_LINEAR, "area": cv2.INTER_AREA}


def main():
    # In floats, since both round between their two passes at 8 bits.
    picture, passed = np.random.default_rng(2).random((333, 500), "f4"), True
    for method in PILLOW | CV2:
        differences = []
        for width, height in [(224, 224), (67, 41), (250, 111), (1, 1)] + [(811, 500)] * (method != "area"):
            if method in PILLOW:
                theirs = np.asarray(Image.fromarray(picture).resize((width, height), PILLOW[method]))
            else:
                theirs = cv2.resize(picture, (width, height), interpolation=CV2[method])
            elements = f"gpuconvertscale fit=stretch method={method} ! video/x-raw,width={width},height={height}"
            difference = abs(through(picture, "GRAY_F32LE", elements, theirs) - theirs)
            if method == "nearest-neighbour":
                # cv2 steps in 16-bit fractions, so it may take the other sample where a centre is all but on a border.
                rows, columns = (
                    (np.arange(n) + 0.5) * m / n % 1 for n, m in zip(theirs.shape, picture.shape, strict=True)
                )
                difference *= np.outer(abs(rows - 0.5) < 0.49, abs(columns - 0.5) < 0.49)
            differences.append(difference.max())
        passed &= report(f"`{method}`, {'Pillow' if method in PILLOW else 'cv2'}", np.array(differences), 1e-3)
    return int(not passed)


if __name__ == "__main__":
    sys.exit(main())
