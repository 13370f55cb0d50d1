"""Times elements between an appsrc and an appsink, as a Python app would use them.

Takes the input's caps, its size in bytes, and the elements. Prints a timing as JSON.
"""

import json
import os
import sys
import time

import gi

gi.require_version("Gst", "1.0")
from gi.repository import Gst

IN_FLIGHT = 4


def main() -> None:
    Gst.init([])
    caps, size, elements = sys.argv[1], int(sys.argv[2]), sys.argv[3]
    pipeline = Gst.parse_launch(f"appsrc name=source ! {elements} ! appsink name=sink sync=false")
    source, sink = pipeline.get_by_name("source"), pipeline.get_by_name("sink")
    source.set_property("caps", Gst.Caps.from_string(caps))
    pipeline.set_state(Gst.State.PLAYING)
    frames = [Gst.Buffer.new_wrapped(os.urandom(size)) for _ in range(min(max((160 << 20) // size, 2 * IN_FLIGHT), 32))]

    def run(count: int) -> tuple[float, float]:
        start, cpu = time.perf_counter(), time.process_time()
        for index in range(count + IN_FLIGHT):
            if index < count:
                source.emit("push-buffer", frames[index % len(frames)])
            if index >= IN_FLIGHT:
                with sink.emit("try-pull-sample", 60 * Gst.SECOND).get_buffer().map(Gst.MapFlags.READ) as mapping:
                    sum(mapping.data[:: mapping.size // 64 + 1])
        return (time.perf_counter() - start) / count, (time.process_time() - cpu) / count

    run(4 * len(frames))
    count = max(len(frames), int(0.05 / run(len(frames))[0]))
    wall, cpu = sorted(run(count) for _ in range(5))[2]
    pipeline.set_state(Gst.State.NULL)
    print(json.dumps({"wall": wall * 1e6, "cpu": cpu * 1e6}))


if __name__ == "__main__":
    main()
