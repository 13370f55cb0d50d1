"""Compares the plugin with cv2's CPU code, and prints the table that docs/formats.md holds.

Fails where a difference is larger than the manual says.
"""

import sys
from collections.abc import Iterator

import cv2
import numpy as np

from elements import Array, run, shaped_like

# What was compared, the plugin's result, cv2's, the largest difference allowed, and a turn of hue or 0.
Comparison = tuple[str, Array, Array, float, int]

rng = np.random.default_rng(1)
EVERY_COLOUR = np.indices((256, 256, 256), "u1").reshape(3, 4096, 4096).transpose(1, 2, 0).copy()
DEEP = rng.integers(0, 65536, (512, 512, 3), "u2")
FLOATS = rng.random((512, 512, 3), "f4")


def converted(picture: Array, source: str, target: str, code: str, limit: float, turn: int = 0) -> Comparison:
    theirs = cv2.cvtColor(picture, getattr(cv2, f"COLOR_{code}"))
    sample, _ = run(picture, source, f"gpucolorconvert ! video/x-raw,format={target}")
    return f"`{source}` → `{target}`", shaped_like(sample, theirs), theirs, limit, turn


def conversions() -> Iterator[Comparison]:
    depths = [
        (EVERY_COLOUR, "RGB", "GRAY8", "", 1, 0),
        (DEEP, "RGB48_LE", "GRAY16_LE", "_16LE", 2, 0),
        (FLOATS, "RGB_F32LE", "GRAY_F32LE", "_F32LE", 1e-6, 1e-6),
    ]
    for picture, rgb, grey, suffix, grey_limit, limit in depths:
        yield converted(picture, rgb, grey, "RGB2GRAY", grey_limit)
        for model in ("YCrCb", "XYZ"):
            yield converted(picture, rgb, model + suffix, f"RGB2{model}", limit)
            yield converted(picture, model + suffix, rgb, f"{model}2RGB", limit)
    for model, limit in (("HSV", 0), ("HLS", 1)):
        yield converted(EVERY_COLOUR, "RGB", model, f"RGB2{model}", limit, 180)
        yield converted(EVERY_COLOUR, "RGB", f"{model}_FULL", f"RGB2{model}_FULL", limit, 256)
        yield converted(EVERY_COLOUR[: 180 * 16], model, "RGB", f"{model}2RGB", 1)
        yield converted(EVERY_COLOUR, f"{model}_FULL", "RGB", f"{model}2RGB_FULL", 7)
        yield converted(FLOATS, "RGB_F32LE", f"{model}_F32LE", f"RGB2{model}", 0.05, 360)
        yield converted(FLOATS * np.array([360, 1, 1], "f4"), f"{model}_F32LE", "RGB_F32LE", f"{model}2RGB", 1e-5)
    for model in ("Lab", "Luv"):
        yield converted(EVERY_COLOUR, "RGB", model, f"RGB2{model}", 3)
        yield converted(FLOATS, "RGB_F32LE", f"{model}_F32LE", f"RGB2{model}", 0.6 if model == "Lab" else 0.02)
        floats = cv2.cvtColor(0.1 + 0.8 * FLOATS, getattr(cv2, f"COLOR_RGB2{model}"))
        yield converted(floats, f"{model}_F32LE", "RGB_F32LE", f"{model}2RGB", 1e-3)


def filters() -> Iterator[Comparison]:
    pictures = [("RGB", (DEEP >> 8).astype("u1"), 1), ("RGB48_LE", DEEP, 1), ("RGB_F32LE", FLOATS, 1e-6)]
    for name, picture, limit in pictures:
        for element, theirs in (("gpupyrup", cv2.pyrUp(picture)), ("gpupyrdown", cv2.pyrDown(picture))):
            yield f"`{element}`, `{name}`", shaped_like(run(picture, name, element)[0], theirs), theirs, limit, 0
        tables = cv2.integral2(picture, sdepth=cv2.CV_64F, sqdepth=cv2.CV_64F)
        for mode, theirs in zip(("sum", "squared"), tables, strict=True):
            sample, _ = run(picture, name, f"gpuintegral pad=true mode={mode} ! video/x-raw,format=RGB_SUM_F64LE")
            yield f"`gpuintegral` {mode}, `{name}`", shaped_like(sample, theirs), theirs, limit % 1, 0


def main() -> int:
    print(f"cv2 {cv2.__version__}\n\n| Operation | Largest difference | Samples that differ |\n|---|--:|--:|")
    failed = False
    for comparisons in (conversions(), filters()):
        for name, ours, theirs, limit, turn in comparisons:
            difference = abs(ours.astype(np.result_type(ours, "i4")) - theirs)
            if turn:
                difference[..., 0] = np.minimum(difference[..., 0], turn - difference[..., 0])
            largest, share = difference.max(), np.count_nonzero(difference) / difference.size
            print(f"| {name} | {largest:.2g} | {share:.2%} |" + ("" if largest <= limit else f" over {limit}"))
            failed |= not largest <= limit
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
