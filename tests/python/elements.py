"""Sends NumPy pictures through the elements."""

from typing import Any

import gi
import numpy as np
from numpy.typing import NDArray

gi.require_version("Gst", "1.0")
from gi.repository import Gst

Gst.init([])
Array = NDArray[Any]


def run(picture: Array, format_name: str, elements: str, media: str = "raw") -> tuple[Gst.Sample, list[Gst.Message]]:
    """The output, and the element messages that came with it. Rows must fill whole words."""
    height, width = picture.shape[:2]
    caps = f"video/x-{media},format={format_name},width={width},height={height},framerate=0/1"
    pipeline = Gst.parse_launch(f"appsrc name=source caps={caps} ! {elements} ! appsink name=sink")
    pipeline.set_state(Gst.State.PLAYING)
    pipeline.get_by_name("source").emit("push-buffer", Gst.Buffer.new_wrapped(picture.tobytes()))
    sample = pipeline.get_by_name("sink").emit("try-pull-sample", 120 * Gst.SECOND)
    messages = list(iter(lambda: pipeline.get_bus().pop_filtered(Gst.MessageType.ELEMENT), None))
    pipeline.set_state(Gst.State.NULL)
    assert sample, f"{format_name} did not get through {elements}"
    return sample, messages


def through(picture: Array, format_name: str, elements: str, like: Array) -> Array:
    return shaped_like(run(picture, format_name, elements)[0], like)


def report(name: str, difference: Array, limit: float) -> bool:
    """Prints a table's row, and returns whether the difference is within the limit."""
    largest = abs(difference).max()
    print(f"| {name} | {largest:.2g} |" + ("" if largest <= limit else f" over {limit}"))
    return bool(largest <= limit)


def shaped_like(sample: Gst.Sample, like: Array) -> Array:
    buffer = sample.get_buffer()
    return np.frombuffer(buffer.extract_dup(0, buffer.get_size()), like.dtype).reshape(like.shape)
