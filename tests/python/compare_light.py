"""Compares curves and primaries with colour-science, and HDR below the tone curve's knee with zimg."""

import subprocess
import sys
import warnings

import numpy as np

from elements import report, through

with warnings.catch_warnings(action="ignore"):
    import colour

rng = np.random.default_rng(3)
CODES = rng.random((64, 64, 3), "f4")
# By GStreamer's numbers.
CURVES = {
    4: lambda code: colour.gamma_function(code, 2.2),
    5: colour.models.eotf_BT1886,
    7: colour.models.eotf_sRGB,
    14: lambda code: colour.models.eotf_BT2100_PQ(code) / 203,
    15: lambda code: colour.models.eotf_BT2100_HLG(code) / 203,
}
GAMUTS = {1: "ITU-R BT.709", 2: "ITU-R BT.470 - 525", 8: "Adobe RGB (1998)", 10: "DCI-P3", 11: "Display P3"}


def converted(picture, source, target):
    elements = f"gpucolorconvert ! video/x-raw,format=RGB_F32LE,colorimetry=1:1:{target}"
    return through(picture, f"RGB_F32LE,colorimetry=1:1:{source}", elements, picture)


def zimg(picture, transfer):
    """From BT.2020 to BT.709 with a power of 2.4."""
    planes = picture.transpose(2, 0, 1)[[1, 2, 0]]
    raw = ["-f", "rawvideo", "-pix_fmt", "gbrpf32le"]
    zscale = f"zscale=tin={transfer}:pin=2020:min=gbr:rin=pc:t=709:p=709:m=gbr:r=pc:npl=203:agamma=0"
    command = ["ffmpeg", "-v", "error", *raw, "-s", "64x64", "-i", "-", "-vf", zscale, *raw, "-"]
    output = subprocess.run(command, input=planes.tobytes(), capture_output=True, check=True).stdout
    return np.frombuffer(output, "f4").reshape(3, 64, 64)[[2, 0, 1]].transpose(1, 2, 0)


def comparisons():
    for number, to_light in CURVES.items():
        light = to_light(CODES.astype(float))
        yield f"Transfer {number} to linear", (converted(CODES, f"{number}:7", "1:7") - light) / np.maximum(light, 1)
        yield f"Linear to transfer {number}", converted(light.astype("f4"), "1:7", f"{number}:7") - CODES
    pale = 0.4 + 0.4 * CODES
    for number, name in GAMUTS.items():
        matrix = colour.matrix_RGB_to_RGB(name, "ITU-R BT.2020", "Bradford")
        yield f"{name} to BT.2020", converted(pale, f"1:{number}", "1:7") - pale @ matrix.T
    # The knee of a 1,000-nit source is at 88 nits.
    to_wide = colour.matrix_RGB_to_RGB("ITU-R BT.709", "ITU-R BT.2020")
    pq = colour.models.eotf_inverse_BT2100_PQ((1 + 84 * CODES) @ to_wide.T).astype("f4")
    yield "PQ to SDR, zimg", converted(pq, "14:7", "5:1") - zimg(pq, "smpte2084")
    # zimg applies HLG's system gamma to each channel, which is the standard's only for greys.
    greys = np.repeat(0.05 + 0.5 * CODES[..., :1], 3, axis=2)
    yield "HLG greys to SDR, zimg", converted(greys, "15:7", "5:1") - zimg(greys, "arib-std-b67")


if __name__ == "__main__":
    results = [report(name, difference, 1e-3) for name, difference in comparisons()]
    sys.exit(not all(results))
