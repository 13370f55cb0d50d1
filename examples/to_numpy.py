"""Reads HSV, planar float and an integral image from an appsink into NumPy.

GST_PLUGIN_PATH=target/plugin python3 examples/to_numpy.py
"""

import weakref
from typing import Any

import gi
import numpy as np
from numpy.typing import NDArray

gi.require_version("Gst", "1.0")
from gi.repository import Gst


def to_array(sample: Gst.Sample, dtype: str, channels: int, planes: int = 1) -> NDArray[Any]:
    """The frame as (planes, height, width, channels), less the axes of length 1. It is read-only, and no copy."""
    caps, buffer = sample.get_caps(), sample.get_buffer()
    width, height = (caps.get_structure(0).get_value(side) for side in ("width", "height"))
    # Without python3-gst-1.0, `map` would copy the frame, which takes far longer than making it.
    is_mapped, mapping = buffer.map(Gst.MapFlags.READ)
    if not is_mapped:
        raise RuntimeError("The frame failed, and the bus says why")
    samples = np.frombuffer(mapping.data, dtype)
    weakref.finalize(samples, buffer.unmap, mapping)
    rows = samples.reshape(planes, height, -1)
    # Each row is padded to a multiple of 4 bytes.
    return rows[:, :, : width * channels].reshape(planes, height, width, channels).squeeze()


def first_frame(elements: str) -> Gst.Sample:
    source = "videotestsrc pattern=green ! video/x-raw,format=RGB,width=321,height=240"
    pipeline = Gst.parse_launch(f"{source} ! {elements} ! appsink name=sink max-buffers=1")
    pipeline.set_state(Gst.State.PLAYING)
    sample = pipeline.get_by_name("sink").emit("pull-sample")
    pipeline.set_state(Gst.State.NULL)
    return sample


def main() -> None:
    Gst.init([])
    hsv = to_array(first_frame("gpucolorconvert ! video/x-raw,format=HSV"), "u1", channels=3)
    print("HSV", hsv.shape, hsv[0, 0])
    tensor = to_array(first_frame("gpucolorconvert ! video/x-raw,format=RGBP_F32LE"), "<f4", channels=1, planes=3)
    print("tensor", tensor.shape, tensor[:, 0, 0])
    table = to_array(first_frame("gpuintegral ! video/x-raw,format=RGB_SUM_U32LE"), "<u4", channels=3)
    print("integral", table.shape, table[-1, -1].tolist())


if __name__ == "__main__":
    main()
