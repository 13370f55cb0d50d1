"""Checks the elements in awkward processes: forked, with no home, and short of memory."""

import multiprocessing
import os
import resource
import subprocess
import sys
from pathlib import Path

from elements import Gst

SMALL = "videotestsrc num-buffers=2 ! video/x-raw,format=GRAY8 ! gpupyrup ! fakesink"


def outcome(description: str, buffer: Gst.Buffer | None = None) -> str:
    pipeline = Gst.parse_launch(description)
    pipeline.set_state(Gst.State.PLAYING)
    if buffer:
        pipeline.get_by_name("source").emit("push-buffer", buffer)
        pipeline.get_by_name("source").emit("end-of-stream")
    message = pipeline.get_bus().timed_pop_filtered(60 * Gst.SECOND, Gst.MessageType.EOS | Gst.MessageType.ERROR)
    pipeline.set_state(Gst.State.NULL)
    return "ended" if message.type == Gst.MessageType.EOS else message.parse_error()[0].message


def a_forked_child_is_told_to_spawn() -> None:
    assert outcome(SMALL) == "ended"
    for method, expected in (("fork", "Spawn"), ("spawn", "ended")):
        with multiprocessing.get_context(method).Pool(1) as pool:
            result = pool.apply_async(outcome, [SMALL]).get(60)
        assert expected in result, result


def a_home_that_cannot_be_written_is_named() -> None:
    environment = {name: value for name, value in os.environ.items() if "CACHE" not in name} | {"HOME": "/dev/null"}
    ran = subprocess.run(
        ["gst-launch-1.0", *SMALL.split()], check=False, env=environment, capture_output=True, text=True
    )
    assert ran.returncode == 0 or "POCL_CACHE_DIR" in ran.stderr, ran.stderr


def running_out_of_memory_is_an_error() -> None:
    # Made before the cap, since GLib aborts when its own memory runs out.
    frame = Gst.Buffer.new_wrapped(bytes(11264 * 11264))

    def run(element: str, side: int) -> str:
        caps = f"video/x-raw,format=GRAY8,width={side},height={side},framerate=0/1"
        return outcome(f"appsrc name=source caps={caps} ! {element} ! fakesink", frame)

    elements = ("gpucolorconvert ! video/x-raw,format=RGBA_F32LE", "gpublobdetect", "gpupyramid scale=0.8")
    assert all(run(element, 256) == "ended" for element in elements)
    in_use = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (in_use + (500 << 20), resource.RLIM_INFINITY))
    for element in elements:
        result = run(element, 11264)
        assert "out of memory" in result, result
        assert run(element, 256) == "ended"


if __name__ == "__main__":
    a_forked_child_is_told_to_spawn()
    a_home_that_cannot_be_written_is_named()
    running_out_of_memory_is_an_error()
    sys.stdout.write("Awkward processes are handled\n")
