"""For an app that has a PyGObject pipeline of its own: a tensor from an appsink in NumPy, and its source map.

GST_PLUGIN_PATH=target/plugin python3 examples/appsink.py
"""

import gi
import numpy as np

gi.require_version("Gst", "1.0")
from gi.repository import Gst


def main() -> None:
    Gst.init([])
    pipeline = Gst.parse_launch(
        "videotestsrc pattern=green ! video/x-raw,width=320,height=240 ! gpuconvertscale fit=contain"
        " ! video/x-raw,format=RGBP_F32LE,width=64,height=64 ! queue ! appsink name=sink max-buffers=1"
    )
    pipeline.set_state(Gst.State.PLAYING)
    buffer = pipeline.get_by_name("sink").emit("pull-sample").get_buffer()
    pipeline.set_state(Gst.State.NULL)

    # Without python3-gst-1.0, `map` would copy the frame, which takes far longer than making it.
    with buffer.map(Gst.MapFlags.READ) as mapping:
        # In other formats, each row is padded to a multiple of 4 bytes.
        middle = np.frombuffer(mapping.data, "<f4").reshape(3, 64, 64)[:, 32, 32].round(1)

    fields = buffer.get_custom_meta("GpuVisionSourceMeta").get_structure()
    matrix = np.reshape([fields.get_value(name) for name in ("xx", "xy", "x0", "yx", "yy", "y0")], (2, 3))
    print(f"The middle is {middle}, and came from {matrix @ [32, 32, 1]}")


if __name__ == "__main__":
    main()
