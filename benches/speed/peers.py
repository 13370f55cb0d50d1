"""Times OpenCV, NPP, PyTorch or scikit-image on the benchmark's jobs.

Takes a peer's name and the jobs as JSON. Prints a timing for each job, or null where the peer
lacks the operation. Prints nothing where the machine lacks the peer.
"""

import ctypes
import functools
import itertools
import json
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

Job = dict[str, Any]
Timing = dict[str, float] | None

ROTATED_BYTES = 160 << 20
GAIN = [1 / (255 * deviation) for deviation in (0.229, 0.224, 0.225)]
OFFSET = [-0.485 / 0.229, -0.456 / 0.224, -0.406 / 0.225]
# Sample type and channels.
FORMATS = {
    "GRAY8": ("u1", 1), "NV12": ("u1", 1), "RGB": ("u1", 3), "BGR": ("u1", 3), "RGBA": ("u1", 4), "BGRA": ("u1", 4),
    "GRAY16_LE": ("u2", 1), "RGB48_LE": ("u2", 3), "RGBA64_LE": ("u2", 4),
    "GRAY_F32LE": ("f4", 1), "RGB_F32LE": ("f4", 3), "RGBA_F32LE": ("f4", 4),
}  # fmt: skip
# OpenCV makes no NV12, so I420 stands in.
CODES = {
    "NV12 BGR": "YUV2BGR_NV12", "BGRA NV12": "BGRA2YUV_I420", "RGB BGRA": "RGB2BGRA",
    "RGBA GRAY8": "RGBA2GRAY", "RGB HSV": "RGB2HSV",
}  # fmt: skip


def random_frames(job: Job) -> list[Any]:
    import numpy as np

    (width, height), (sample, channels) = job["size"], FORMATS[job["from"]]
    shape = (height * 3 // 2 if job["from"] == "NV12" else height, width, channels)
    rng = np.random.default_rng(1)
    frame = rng.random(shape, "f4") if sample == "f4" else rng.integers(0, np.iinfo(sample).max, shape, sample)
    return [np.roll(frame, shift) for shift in range(min(max(ROTATED_BYTES // frame.nbytes, 4), 32))]


def timed(work: Callable[[int], object], finish: Callable[[], object] = lambda: None) -> Timing:
    counter = itertools.count()

    def batch(calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            work(next(counter))
        finish()
        return (time.perf_counter() - start) / calls

    batch(2)
    calls = max(1, int(0.03 / batch(2)))
    batch(calls)
    cpu = time.process_time()
    wall = statistics.median(batch(calls) for _ in range(5))
    return {"wall": wall * 1e6, "cpu": (time.process_time() - cpu) * 1e6 / (5 * calls)}


def picture_size(job: Job) -> tuple[int, int]:
    """Within the tensor, for a picture that is wider than that."""
    (width, height), (side, _) = job["size"], job["scaled"]["size"]
    return side, round(height * side / width)


def opencv_tensor(job: Job) -> Callable[[Any, Any], Any]:
    """The border is painted once, and the rest is done in place."""
    import cv2
    import numpy as np

    width, height = picture_size(job)
    gain, offset = (np.array(values, "f4").reshape(3, 1, 1) for values in (GAIN, OFFSET))
    top = (width - height) // 2

    def make(frame: Any, out: Any) -> Any:
        out = np.full((3, width, width), 114, "f4") * gain + offset if out is None else out
        small = cv2.resize(cv2.cvtColor(frame, cv2.COLOR_YUV2RGB_NV12), (width, height))
        picture = np.multiply(small.transpose(2, 0, 1), gain, out=out[:, top : top + height])
        picture += offset
        return out

    return make


def usual_tensor(job: Job) -> Timing:
    """Each step makes a new array, as the preprocessing that comes with a detector does."""
    import cv2
    import numpy as np

    (width, height), frames = picture_size(job), random_frames(job)
    gain, offset = np.array(GAIN, "f4"), np.array(OFFSET, "f4")

    def work(index: int) -> None:
        small = cv2.resize(cv2.cvtColor(frames[index % len(frames)], cv2.COLOR_YUV2RGB_NV12), (width, height))
        border = (width - height) // 2
        padded = cv2.copyMakeBorder(small, border, border, 0, 0, cv2.BORDER_CONSTANT, value=(114, 114, 114))
        np.ascontiguousarray((padded.astype("f4") * gain + offset).transpose(2, 0, 1))

    return timed(work)


def opencv_operation(job: Job) -> Callable[[Any, Any], Any] | None:
    import cv2

    code = CODES.get(f"{job['from']} {job['to']}")
    if job["from"] not in FORMATS or (job["from"] == "NV12" and code is None and not job["scaled"]):
        return None
    operations: dict[str, Callable[[Any, Any], Any] | None] = {
        "scale": opencv_tensor(job) if job["scaled"] else None,
        "convert": (lambda frame, out: cv2.cvtColor(frame, getattr(cv2, f"COLOR_{code}"), out)) if code else None,
        "up": cv2.pyrUp,
        "down": cv2.pyrDown,
        "integral": cv2.integral,
    }
    return operations.get(job["operation"])


def assert_same(actual: Any, expected: Any, tolerance: float) -> None:
    error = abs(actual.reshape(expected.shape)[8:72].astype("f8") - expected[8:72]).mean()
    assert error <= tolerance, f"the peer's result is off by {error}"


def opencv(job: Job, mode: str) -> Timing:
    import cv2

    operation = opencv_operation(job)
    on_device = mode in ("host", "resident")
    cv2.ocl.setUseOpenCL(on_device)
    if operation is None or (on_device and not cv2.ocl.useOpenCL()):
        return None
    frames = random_frames(job)
    inputs = [cv2.UMat(frame) for frame in frames] if mode == "resident" else frames
    outputs: list[Any] = [None] * (len(frames) if mode in ("resident", "rotating") else 1)

    def work(index: int) -> None:
        source, slot = inputs[index % len(inputs)], index % len(outputs)
        outputs[slot] = operation(cv2.UMat(source) if mode == "host" else source, outputs[slot])
        if mode == "host":
            outputs[slot].get()

    for index in range(len(outputs)):
        work(index)
    timing = timed(work, cv2.ocl.finish)
    if on_device:
        work(0)
        assert_same(outputs[0].get(), operation(frames[0], None), 1)
    return timing


class Pair(ctypes.Structure):
    """NppiSize or NppiPoint."""

    _fields_ = (("x", ctypes.c_int), ("y", ctypes.c_int))


class Rect(ctypes.Structure):
    _fields_ = tuple((name, ctypes.c_int) for name in ("x", "y", "width", "height"))


class StreamContext(ctypes.Structure):
    _fields_ = (
        ("stream", ctypes.c_void_p),
        *((name, ctypes.c_int) for name in ("device", "processors", "processor_threads", "block_threads")),
        ("shared_memory", ctypes.c_size_t),
        *((name, ctypes.c_int) for name in ("major", "minor", "flags", "reserved")),
    )


class Npp:
    def __init__(self) -> None:
        names = ("cudart", "nppc", "nppicc", "nppif", "nppist", "nppidei", "nppig")
        self.libraries = [ctypes.CDLL(f"/usr/local/cuda/lib64/lib{name}.so", ctypes.RTLD_GLOBAL) for name in names]
        self.allocations: list[ctypes.c_void_p] = []
        self.context = StreamContext(None, 0, *map(self.attribute, (16, 39, 1, 8, 75, 76)), 0, 0)

    def function(self, name: str) -> Any:
        return next(getattr(library, name) for library in self.libraries if hasattr(library, name))

    def call(self, name: str, *arguments: object) -> None:
        status = self.function(name)(*arguments)
        assert status == 0, f"{name} returned {status}"

    def attribute(self, number: int) -> int:
        value = ctypes.c_int()
        self.call("cudaDeviceGetAttribute", ctypes.byref(value), number, 0)
        return value.value

    def upload(self, array: Any) -> ctypes.c_void_p:
        pointer = ctypes.c_void_p()
        self.call("cudaMalloc", ctypes.byref(pointer), ctypes.c_size_t(array.nbytes))
        self.call("cudaMemcpy", pointer, ctypes.c_void_p(array.ctypes.data), ctypes.c_size_t(array.nbytes), 1)
        self.allocations.append(pointer)
        return pointer

    def plan(
        self, job: Job, in_step: int, out_step: int
    ) -> tuple[str, Callable[[Any, Any], tuple[object, ...]]] | None:
        """The function's name, and its arguments for an input and an output."""
        import numpy as np

        size, (sample, channels) = Pair(*job["size"]), FORMATS[job["from"]]
        kind = {"u1": "8u", "u2": "16u", "f4": "32f"}[sample] + f"_C{channels}R"

        def plain(source: Any, out: Any) -> tuple[object, ...]:
            return source, in_step, out, out_step, size

        if job["operation"] in ("up", "down") and channels < 4:
            name = f"FilterGaussPyramidLayer{job['operation'].title()}Border_{kind}"
            scaled = Pair(size.x * 2, size.y * 2) if job["operation"] == "up" else Pair(size.x // 2, size.y // 2)
            taps, mirror = self.upload(np.array([1, 4, 6, 4, 1], "f4") / 16), 4
            rest = (scaled, ctypes.c_float(2), 5, taps, mirror)
            return name, lambda source, out: (source, in_step, size, Pair(0, 0), out, out_step, *rest)
        if job["operation"] == "integral" and kind == "8u_C1R":
            return "Integral_8u32s_C1R", lambda source, out: (*plain(source, out), 0)
        order = (ctypes.c_int * 4)(2, 1, 0, 3)
        conversions: dict[str, tuple[str, Callable[[Any, Any], tuple[object, ...]]]] = {
            "NV12 BGR": (
                "NV12ToBGR_709CSC_8u_P2C3R",
                lambda source, out: plain((ctypes.c_void_p * 2)(source, source.value + in_step * size.y), out),
            ),
            "RGB BGRA": ("SwapChannels_8u_C3C4R", lambda source, out: (*plain(source, out), order, 255)),
            "RGBA GRAY8": ("RGBToGray_8u_AC4C1R", plain),
            "RGB HSV": ("RGBToHSV_8u_C3R", plain),
        }
        return conversions.get(f"{job['from']} {job['to']}")

    def tensor(self, job: Job) -> Timing:
        """The faster of converting first and scaling first. Neither paints the border, and one gain serves all planes."""
        import numpy as np

        method = {"bilinear": 2, "area": 8, "lanczos": 16}.get(job["scaled"]["method"])
        if method is None:
            return None
        (width, height), (across, down), frames = job["size"], picture_size(job), random_frames(job)
        # Filters of another phase make something else of noise.
        frames[0][:] = frames[0] // 16 + (np.arange(width) * 240 // width).astype("u1")[:, None]
        result, area = np.zeros((3, down, across), "f4"), across * down
        full, small, planes = (self.upload(np.zeros(size, "u1")) for size in (3 * width * height, 3 * area, 3 * area))

        def at(start: Any, *offsets: int) -> Any:
            return (ctypes.c_void_p * len(offsets))(*(start.value + offset for offset in offsets))

        def resize(kind: str, source: Any, out: Any, shrink: int) -> tuple[Any, ...]:
            sides = [
                (pointer, w // shrink, h // shrink) for pointer, w, h in ((source, width, height), (out, across, down))
            ]
            places = ((ctypes.c_void_p(p), w * int(kind[1]), Pair(w, h), Rect(0, 0, w, h)) for p, w, h in sides)
            return (f"Resize_8u_{kind}", *itertools.chain(*places), method)

        def chains(source: Any, out: Any) -> list[list[tuple[Any, ...]]]:
            nv12, rgb, size = at(source, 0, width * height), at(planes, 0, area, 2 * area), Pair(across, down)
            big, little = at(full, 0, width * height, 2 * width * height), at(small, 0, area, 2 * area)
            steps = [(ctypes.c_int * 3)(side, side // 2, side // 2) for side in (width, across)]
            limits = map(ctypes.c_float, (OFFSET[0], OFFSET[0] + 255 * GAIN[0]))
            to_floats = ("Scale_8u32f_C1R", planes, across, out, 4 * across, Pair(across, 3 * down), *limits)
            converting_first = [
                ("NV12ToRGB_709CSC_8u_P2C3R", nv12, width, full, 3 * width, Pair(width, height)),
                resize("C3R", full.value, small.value, 1),
                ("Copy_8u_C3P3R", small, 3 * across, rgb, across, size),
            ]
            scaling_first = [
                ("NV12ToYUV420_8u_P2P3R", nv12, width, big, steps[0], Pair(width, height)),
                *(resize("C1R", big[plane], little[plane], 2 if plane else 1) for plane in range(3)),
                ("YUV420ToRGB_8u_P3R", little, steps[1], rgb, across, size),
            ]
            return [[*chain, to_floats] for chain in (converting_first, scaling_first)]

        outputs = [self.upload(result) for _ in frames]
        both = [chains(self.upload(frame), out) for frame, out in zip(frames, outputs, strict=True)]
        timings = [self.time_calls(list(chain)) for chain in zip(*both, strict=True)]
        expected = opencv_tensor(job)(frames[0], None)[:, (across - down) // 2 :][:, :down]
        self.finish(result, outputs[0], expected, 0.9)
        return min(timings, key=lambda timing: timing["wall"] if timing else 0)

    def time_calls(self, chains: list[list[tuple[Any, ...]]]) -> Timing:
        """Each frame has a chain of calls, each of which is a function's name and its arguments."""
        bound = [
            [(self.function(f"nppi{name}_Ctx"), (*rest, self.context)) for name, *rest in chain] for chain in chains
        ]
        for name, *arguments in chains[0]:
            self.call(f"nppi{name}_Ctx", *arguments, self.context)

        def work(index: int) -> None:
            for function, arguments in bound[index % len(bound)]:
                function(*arguments)

        return timed(work, lambda: self.call("cudaDeviceSynchronize"))

    def finish(self, result: Any, output: Any, expected: Any, likeness: float) -> None:
        import numpy as np

        self.call("cudaMemcpy", ctypes.c_void_p(result.ctypes.data), output, ctypes.c_size_t(result.nbytes), 2)
        while self.allocations:
            self.call("cudaFree", self.allocations.pop())
        # NPP's matrices, hue range and filter phase differ from OpenCV's.
        rows = slice(8, 72) if len(result) > 3 else 0
        assert np.corrcoef(result[rows].ravel(), expected[rows].ravel())[0, 1] > likeness, "NPP gave the wrong picture"

    def time(self, job: Job) -> Timing:
        import numpy as np

        if job["scaled"]:
            return self.tensor(job)
        operation = opencv_operation(job)
        if operation is None:
            return None
        frames = random_frames(job)
        expected = operation(frames[0], None)
        plan = self.plan(job, frames[0].strides[0], expected.strides[0])
        if plan is None:
            return None
        result = np.zeros_like(expected)
        timing = self.time_calls([[(plan[0], *plan[1](self.upload(frame), self.upload(result)))] for frame in frames])
        self.finish(result, self.allocations[1 - 2 * len(frames)], expected, 0.3)
        return timing


def pytorch(job: Job) -> Timing:
    """Antialiased, from planar RGB that is already on the GPU. It paints no border."""
    import torch

    if job["scaled"]["method"] != "bilinear2" or not torch.cuda.is_available():
        return None
    shape = (1, 3, *job["size"][::-1])
    frames = [torch.randint(256, shape, dtype=torch.uint8, device="cuda") for _ in random_frames(job)]
    gain, offset = (torch.tensor(values, device="cuda").view(3, 1, 1) for values in (GAIN, OFFSET))

    def work(index: int) -> None:
        floats = frames[index % len(frames)].float()
        small = torch.nn.functional.interpolate(floats, picture_size(job)[::-1], mode="bilinear", antialias=True)
        torch.addcmul(offset, small, gain)

    return timed(work, torch.cuda.synchronize)


def random_boxes(job: Job) -> Any:
    """32 regions for each of 32 frames, as x1, y1, x2, y2."""
    import numpy as np

    rng = np.random.default_rng(1)
    sides = rng.integers(40, 401, (32, 32, 2))
    corners = rng.integers(0, job["size"] - sides + 1)
    return np.concatenate([corners, corners + sides], axis=2)


def opencv_regions(job: Job) -> Timing:
    import cv2

    frames, boxes = random_frames(job), random_boxes(job).tolist()

    def work(index: int) -> None:
        rgb = cv2.cvtColor(frames[index % len(frames)], cv2.COLOR_YUV2RGB_NV12)
        parts = [rgb[top:bottom, left:right] for left, top, right, bottom in boxes[index % len(boxes)]]
        cv2.dnn.blobFromImages(parts, 1 / 255, job["scaled"]["size"])

    return timed(work)


def roi_align(job: Job) -> Timing:
    """With four taps, from planar RGB and boxes that are already on the GPU."""
    import torch
    import torchvision

    if not torch.cuda.is_available():
        return None
    frames = [torch.randint(256, (1, 3, *job["size"][::-1]), dtype=torch.uint8, device="cuda") for _ in range(32)]
    boxes = torch.nn.functional.pad(torch.tensor(random_boxes(job), dtype=torch.float32, device="cuda"), (1, 0))

    def work(index: int) -> None:
        torchvision.ops.roi_align(frames[index % 32].float(), boxes[index % 32], job["scaled"]["size"], 1, 1, True)

    return timed(work, torch.cuda.synchronize)


def remap(job: Job) -> Timing:
    """The lens of warps.rs, with maps made once, in whichever form is faster."""
    import cv2
    import numpy as np

    (width, height), frames = job["size"], random_frames(job)
    matrix = np.array([[0.6 * width, 0, width / 2], [0, 0.6 * width, height / 2], [0, 0, 1]])
    distortion = np.array([-0.3, 0.1, 1e-3, 1e-3, -0.01])
    converted, *outputs = (np.zeros((height, width, 3), "u1") for _ in range(5))

    def with_maps(kind: int) -> Timing:
        first, second = cv2.initUndistortRectifyMap(matrix, distortion, np.eye(3), matrix, (width, height), kind)

        def work(index: int) -> None:
            cv2.cvtColor(frames[index % len(frames)], cv2.COLOR_YUV2BGR_NV12, converted)
            cv2.remap(converted, first, second, cv2.INTER_LINEAR, outputs[index % len(outputs)])

        return timed(work)

    return min(filter(None, map(with_maps, [cv2.CV_16SC2, cv2.CV_32FC1])), key=lambda timing: timing["wall"])


def blob_doh(job: Job) -> Timing:
    """Sixteen scales over the range of gpublobdetect's four octaves, on the benchmark's discs. One run."""
    import numpy as np
    from skimage import feature

    y, x = np.indices(job["size"][::-1])
    cell = x // 96 + y // 96
    is_inside = (x % 96 - 48) ** 2 + (y % 96 - 48) ** 2 < (4 + cell % 7 * 4) ** 2
    picture = np.where(is_inside, np.where(cell % 2, 20, 220), 120) + np.random.default_rng(1).integers(0, 16, x.shape)
    start, cpu = time.perf_counter(), time.process_time()
    assert len(feature.blob_doh(picture / 255, 3, 65, 16, log_scale=True)) > 0
    return {"wall": (time.perf_counter() - start) * 1e6, "cpu": (time.process_time() - cpu) * 1e6}


def or_nothing(measure: Callable[[Job], Timing], job: Job) -> Timing:
    try:
        return measure(job)
    except AssertionError as error:
        print(f"{sys.argv[1]}, {job}: {error}", file=sys.stderr)
        return None


def main() -> None:
    peer, jobs = sys.argv[1], json.loads(sys.argv[2])
    try:
        others: dict[str, Callable[[Job], Timing]] = {
            "usual-tensor": usual_tensor,
            "torch": pytorch,
            "opencv-regions": opencv_regions,
            "roi_align": roi_align,
            "remap": remap,
            "blob_doh": blob_doh,
        }
        in_opencv = functools.partial(opencv, mode=peer.removeprefix("opencv-"))
        measure = Npp().time if peer == "npp" else others.get(peer, in_opencv)
        print(json.dumps([or_nothing(measure, job) for job in jobs]))
    except (ImportError, OSError) as error:
        print(f"{peer} is absent: {error}", file=sys.stderr)


if __name__ == "__main__":
    main()
