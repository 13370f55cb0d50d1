"""From any video to a model's input on the GPU.

with gpuvision.open(["a.mp4", "rtsp://camera/1"]) as video:
    for frames in video:
        batch = frames.resize((640, 640), fit="contain", dtype="float16")
        found = detector(torch.from_dlpack(batch))
"""

try:
    from ._native import Batch, Device, Error, Frame, Frames, Pipeline, Region, Video, devices, from_arrays, open
except ImportError as _error:
    raise ImportError(
        f"gpuvision needs GStreamer 1.22 or later: {_error}. On Debian or Ubuntu, install gstreamer1.0-plugins-base, "
        "gstreamer1.0-plugins-good, gstreamer1.0-plugins-bad and gstreamer1.0-libav."
    ) from _error

__all__ = [
    "Batch",
    "Device",
    "Error",
    "Frame",
    "Frames",
    "Pipeline",
    "Region",
    "Video",
    "devices",
    "from_arrays",
    "open",
]
