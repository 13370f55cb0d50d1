"""Finds a blob in a small copy of a frame, and maps it back to the frame as it was.

GST_PLUGIN_PATH=target/plugin python3 examples/read_metas.py
"""

from collections.abc import Iterator

import gi

gi.require_version("Gst", "1.0")
gi.require_version("GstVideo", "1.0")
from gi.repository import Gst, GstVideo


def regions(buffer: Gst.Buffer) -> Iterator[GstVideo.VideoRegionOfInterestMeta]:
    """Blobs and a pyramid's levels are numbered from 0."""
    index = 0
    while region := GstVideo.buffer_get_video_region_of_interest_meta_id(buffer, index):
        yield region
        index += 1


def to_source(buffer: Gst.Buffer, x: float, y: float) -> tuple[float, float]:
    """Where a position lay before any element cropped, turned or scaled the frame."""
    meta = buffer.get_custom_meta("GpuVisionSourceMeta")
    if meta is None:
        return x, y
    xx, xy, x0, yx, yy, y0 = (meta.get_structure().get_value(name) for name in ("xx", "xy", "x0", "yx", "yy", "y0"))
    return xx * x + xy * y + x0, yx * x + yy * y + y0


def main() -> None:
    Gst.init([])
    pipeline = Gst.parse_launch(
        "videotestsrc pattern=ball ! video/x-raw,width=320,height=240 ! gpuconvertscale fit=contain"
        " ! video/x-raw,format=GRAY8,width=200,height=200 ! gpublobdetect max-blobs=1 ! appsink name=sink max-buffers=1"
    )
    pipeline.set_state(Gst.State.PLAYING)
    sample = pipeline.get_by_name("sink").emit("pull-sample")
    pipeline.set_state(Gst.State.NULL)
    buffer = sample.get_buffer()
    for region in regions(buffer):
        blob = region.get_param("blob")
        # A blob's x and y count pixels' centres, and the map counts from the frame's corner.
        x, y = to_source(buffer, blob.get_value("x") + 0.5, blob.get_value("y") + 0.5)
        print(f"blob at ({x:.0f}, {y:.0f}) in the source, with response {blob.get_value('response'):.3f}")


if __name__ == "__main__":
    main()
