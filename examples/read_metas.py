"""Finds a blob in a small copy of a frame, and maps it back to the frame as it was.

GST_PLUGIN_PATH=target/plugin python3 examples/read_metas.py
"""

import ctypes
from collections.abc import Iterator

import gi

gi.require_version("Gst", "1.0")
gi.require_version("GstVideo", "1.0")
from gi.repository import GLib, Gst, GstVideo

gst, video = ctypes.CDLL("libgstreamer-1.0.so.0"), ctypes.CDLL("libgstvideo-1.0.so.0")
gst.gst_buffer_iterate_meta_filtered.restype = gst.gst_structure_to_string.restype = ctypes.c_void_p
video.gst_video_region_of_interest_meta_get_param.restype = ctypes.c_void_p


class Region(ctypes.Structure):
    """A GstVideoRegionOfInterestMeta. It is valid for as long as its buffer is."""

    _fields_ = (
        ("meta", ctypes.c_void_p * 2),
        ("roi_type", ctypes.c_uint32),
        *((name, ctypes.c_int) for name in ("id", "parent_id", "x", "y", "w", "h")),
    )

    def get_param(self, name: str) -> Gst.Structure | None:
        address = video.gst_video_region_of_interest_meta_get_param(ctypes.byref(self), name.encode())
        if not address:
            return None
        text = ctypes.c_void_p(gst.gst_structure_to_string(ctypes.c_void_p(address)))
        structure = Gst.Structure.new_from_string(ctypes.string_at(text).decode())
        gst.g_free(text)
        return structure


def regions(buffer: Gst.Buffer) -> Iterator[Region]:
    """Every region of the frame, such as blobs and a pyramid's levels.

    PyGObject can only look a region up by its id, and ids may be missing or repeat. So this calls GStreamer's own
    iterator. `hash` gives the C value of a buffer or a type.
    """
    address, state = ctypes.c_void_p(hash(buffer)), ctypes.c_void_p()
    kind = ctypes.c_size_t(hash(GstVideo.video_region_of_interest_meta_api_get_type()))
    while meta := gst.gst_buffer_iterate_meta_filtered(address, ctypes.byref(state), kind):
        yield Region.from_address(meta)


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
        if (blob := region.get_param("blob")) is None:
            continue
        # A blob's x and y count pixels' centres, and the map counts from the frame's corner.
        x, y = to_source(buffer, blob.get_value("x") + 0.5, blob.get_value("y") + 0.5)
        print(
            f"{GLib.quark_to_string(region.roi_type)} at ({x:.0f}, {y:.0f}) in the source, with response {blob.get_value('response'):.3f}"
        )


if __name__ == "__main__":
    main()
