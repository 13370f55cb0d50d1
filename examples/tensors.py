"""Turns a video file into tensors for a neural network.

GST_PLUGIN_PATH=target/plugin python3 examples/tensors.py FILE
"""

import sys
from collections.abc import Iterator

import gi
from to_numpy import to_array

gi.require_version("Gst", "1.0")
from gi.repository import Gst

LETTERBOX = "gpuconvertscale video-direction=auto fit=contain ! video/x-raw,format=RGBP_F32LE,width=640,height=640"


def samples(path: str, elements: str) -> Iterator[Gst.Sample]:
    pipeline = Gst.parse_launch(
        f"filesrc name=file ! decodebin ! {elements} ! queue ! appsink name=sink sync=false max-buffers=2"
    )
    pipeline.get_by_name("file").set_property("location", path)
    sink = pipeline.get_by_name("sink")
    pipeline.set_state(Gst.State.PLAYING)
    try:
        while True:
            if sample := sink.emit("try-pull-sample", Gst.SECOND // 10):
                yield sample
            elif error := pipeline.get_bus().pop_filtered(Gst.MessageType.ERROR):
                raise RuntimeError(f"{path}: {error.parse_error()[0].message}")
            elif sink.get_property("eos"):
                return
    finally:
        pipeline.set_state(Gst.State.NULL)


def main() -> None:
    Gst.init([])
    for index, sample in enumerate(samples(sys.argv[1], LETTERBOX)):
        tensor = to_array(sample, "<f4", channels=1, planes=3)
        print(f"frame {index}: {tensor.dtype} {tensor.shape}, with {tensor[:, 320, 320].round(2)} in the middle")


if __name__ == "__main__":
    main()
