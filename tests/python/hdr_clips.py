"""Takes HDR clips of a photograph, made by ffmpeg, to 8 bits. The photograph is Rachel Michetti's, under CC0."""

import os
import re
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw
from skimage import data

with warnings.catch_warnings(action="ignore"):
    import colour

ROOT = Path(__file__).resolve().parents[2]
PHOTO = data.coffee()
KINDS = {
    "HDR10": ("smpte2084", colour.models.eotf_inverse_BT2100_PQ),
    "HLG": ("arib-std-b67", colour.models.eotf_inverse_BT2100_HLG),
}


def encode(kind):
    """The photograph's white is 203 nits."""
    transfer, to_code = KINDS[kind]
    nits = 203 * colour.models.eotf_sRGB(PHOTO / 255) @ colour.matrix_RGB_to_RGB("sRGB", "ITU-R BT.2020").T
    command = (
        "ffmpeg -v error -y -f rawvideo -pix_fmt rgb48le -s 600x400 -i - -vf scale=out_color_matrix=bt2020:flags=accurate_rnd"
        f" -pix_fmt yuv420p10le -colorspace bt2020nc -color_primaries bt2020 -color_trc {transfer} -color_range tv"
        f" -c:v libx265 -x265-params log-level=none:qp=4 {kind}.mp4"
    )
    subprocess.run(command.split(), input=(to_code(nits + 1e-6).clip(0, 1) * 65535).astype("<u2").tobytes(), check=True)


def decoded(kind, elements):
    line = f"gst-launch-1.0 -q filesrc location={kind}.mp4 ! decodebin ! {elements} ! video/x-raw,format=RGB ! filesink location=rgb"
    subprocess.run(line.split(), check=True, capture_output=True)
    return np.fromfile("rgb", "u1").reshape(PHOTO.shape)


def read_tensor(name, side, dtype, mean=0, std=1):
    planes = np.fromfile(name, dtype, 3 * side * side).reshape(3, side, side)
    return Image.fromarray((255 * (planes.transpose(1, 2, 0) * np.array(std) + mean)).round().clip(0, 255).astype("u1"))


def check_manual():
    """Runs the manual's snapshot and tensor pipelines on an HLG clip that is marked as rotated, as a phone's is."""
    rotate = "ffmpeg -v error -y -i HLG.mp4 -c copy -metadata:s:v rotate=270 clip.mp4"
    subprocess.run(rotate.split(), check=True)
    upright = Image.fromarray(PHOTO).rotate(270, expand=True)
    imagenet = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
    # Each gives the part of the output that shows the picture, and the part of the picture that it should show.
    readers = {
        "tensors.f32": lambda name: (read_tensor(name, 640, "<f4").crop((106, 0, 533, 640)), upright),
        "tensors.f16": lambda name: (read_tensor(name, 224, "<f2", *imagenet), upright.crop((0, 100, 400, 500))),
        **dict.fromkeys(["snapshot.png", "snapshot.jpg", "thumbnail.png"], lambda name: (Image.open(name), upright)),
    }
    manual = "".join((ROOT / page).read_text() for page in ["README.md", "docs/recipes.md"]).replace("\\\n", "")
    lines = [
        (line, name)
        for line, name in re.findall(r"^(gst-launch.*location=(\S+))$", manual, re.MULTILINE)
        if name in readers
    ]
    assert {name for _, name in lines} == set(readers)
    sheet, failed = Image.new("RGB", (200 * len(lines), 300)), False
    for column, (line, name) in enumerate(lines):
        subprocess.run(line, shell=True, check=True, capture_output=True)
        picture, wanted = readers[name](name)
        picture, wanted = picture.convert("RGB"), np.array(wanted.resize(picture.size), float)
        error = abs(np.array(picture) - wanted)[wanted.max(axis=2) < 170].mean()
        print(f"{name} from a rotated HLG clip: {picture.size}, with a mean error of {error:.1f} levels below the knee")
        failed |= error > 6
        picture.thumbnail((200, 300))
        sheet.paste(picture, (200 * column, 0))
    sheet.save("manual.jpg", quality=88)
    return failed


def main():
    np.seterr(invalid="ignore")
    os.chdir(sys.argv[1])
    sheet, failed = Image.new("RGB", (900, 400)), False
    h264 = "gpucolorconvert ! video/x-raw,format=I420 ! openh264enc bitrate=50000000 qp-max=12 complexity=high ! h264parse ! avdec_h264 ! videoconvert"
    ways = {"videoconvert": "videoconvert", "gpucolorconvert": "gpucolorconvert", "gpucolorconvert, then H.264": h264}
    # Brighter colours are tone mapped.
    below_knee = PHOTO.max(axis=2) < 170
    for row, kind in enumerate(KINDS):
        encode(kind)
        for column, (name, elements) in enumerate(ways.items()):
            picture = decoded(kind, elements)
            # Video is coded for a display's power of 2.4, and RGB for sRGB.
            wanted = 255 * colour.models.eotf_sRGB(PHOTO / 255) ** (1 / 2.4) if elements == h264 else PHOTO
            error = abs(picture.astype(float) - wanted)[below_knee].mean()
            print(f"{kind} by {name}: a mean error of {error:.1f} levels below the knee")
            failed |= column > 0 and error > 5
            sheet.paste(Image.fromarray(picture).reduce(2), (300 * column, 200 * row))
            ImageDraw.Draw(sheet).text(
                (300 * column + 6, 200 * row + 182),
                f"{kind} by {name}",
                stroke_width=2,
                stroke_fill="black",
                font_size=13,
            )
    sheet.save("hdr.jpg", quality=88)
    return int(check_manual() or failed)


if __name__ == "__main__":
    sys.exit(main())
