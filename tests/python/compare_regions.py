"""Compares gpuregioncrop's regions with Pillow's crop and resize, and its tiles with the sahi package's."""

import sys

import gi
import numpy as np
from PIL import Image
from sahi.slicing import get_slice_bboxes

from compare_scaling import PILLOW
from elements import Gst, report, shaped_like

gi.require_version("GstVideo", "1.0")
from gi.repository import GstVideo


def crops(picture, boxes, properties, size):
    """The outputs for a float grey picture with these regions, as x, y, width and height."""
    caps = "video/x-raw,format=GRAY_F32LE,width={},height={},framerate=0/1"
    pipeline = Gst.parse_launch(
        f"appsrc name=source caps={caps.format(*picture.shape[::-1])} ! gpuregioncrop {properties} "
        f"! {caps.format(*size)} ! appsink name=sink"
    )
    buffer, source, sink = Gst.Buffer.new_wrapped(picture.tobytes()), *map(pipeline.get_by_name, ["source", "sink"])
    for box in boxes:
        GstVideo.buffer_add_video_region_of_interest_meta(buffer, "thing", *box)
    pipeline.set_state(Gst.State.PLAYING)
    source.emit("push-buffer", buffer)
    source.emit("end-of-stream")
    samples = list(iter(lambda: sink.emit("try-pull-sample", 120 * Gst.SECOND), None))
    pipeline.set_state(Gst.State.NULL)
    return np.array([shaped_like(sample, np.empty(size[::-1], "f4")) for sample in samples])


def main():
    rng, passed = np.random.default_rng(3), True
    picture = rng.random((333, 500), "f4")
    boxes = [(*rng.integers(0, 200, 2).tolist(), *rng.integers(1, 133, 2).tolist()) for _ in range(30)]
    boxes.append((0, 0, 500, 333))
    for method, resampling in PILLOW.items():
        cut = (Image.fromarray(picture).crop((x, y, x + width, y + height)) for x, y, width, height in boxes)
        theirs = np.array([np.asarray(part.resize((56, 40), resampling)) for part in cut])
        difference = crops(picture, boxes, f"method={method}", (56, 40)) - theirs
        passed &= report(f"regions with `{method}`, Pillow", difference, 1e-3)

    differences = []
    for width, height, overlap in [(128, 96, 0.2), (250, 111, 0), (100, 100, 0.35), (500, 33, 0.5), (499, 332, 0.2)]:
        ratios = {"overlap_height_ratio": overlap, "overlap_width_ratio": overlap}
        tiles = get_slice_bboxes(333, 500, slice_height=height, slice_width=width, **ratios)
        theirs = np.array([picture[top:bottom, left:right] for left, top, right, bottom in tiles])
        ours = crops(picture, [], f"regions=tiles tile-overlap={overlap} whole-frame=false", (width, height))
        differences.append(abs(ours - theirs).max())
    passed &= report("tiles, sahi", np.array(differences), 0)
    return int(not passed)


if __name__ == "__main__":
    sys.exit(main())
