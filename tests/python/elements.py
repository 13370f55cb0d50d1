"""Sends NumPy pictures through the elements."""

from typing import Any

import gi
import numpy as np
from numpy.typing import NDArray

gi.require_version("Gst", "1.0")
from gi.repository import Gst

Gst.init([])
Array = NDArray[Any]


def run(picture: Array, format_name: str, elements: str) -> tuple[Gst.Sample, list[Gst.Message]]:
    """The output, and the element messages that came with it. Rows must fill whole words."""
    height, width = picture.shape[:2]
    caps = f"video/x-raw,format={format_name},width={width},height={height},framerate=0/1"
    pipeline = Gst.parse_launch(f"appsrc name=source caps={caps} ! {elements} ! appsink name=sink")
    pipeline.set_state(Gst.State.PLAYING)
    pipeline.get_by_name("source").emit("push-buffer", Gst.Buffer.new_wrapped(picture.tobytes()))
    sample = pipeline.get_by_name("sink").emit("try-pull-sample", 120 * Gst.SECOND)
    messages = list(iter(lambda: pipeline.get_bus().pop_filtered(Gst.MessageType.ELEMENT), None))
    pipeline.set_state(Gst.State.NULL)
    assert sample, f"{format_name} did not get through {elements}"
    return sample, messages


def shaped_like(sample: Gst.Sample, like: Array) -> Array:
    buffer = sample.get_buffer()
    return np.frombuffer(buffer.extract_dup(0, buffer.get_size()), like.dtype).reshape(like.shape)
