"""Times the Python package from a video to a model's input, beside its peers. `docs/performance.md` has the method.

python3 benches/video.py [streams] [resident] [file] [only=TEXT]
"""

import collections
import functools
import itertools
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Literal

import numpy as np

import gpuvision

STREAMS, CROPS = 14, 16
MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
METHODS: list[Literal["bilinear", "bilinear2"]] = ["bilinear", "bilinear2"]
rng = np.random.default_rng(1)


def make_clip(folder: Path, width: int, height: int, frames: int) -> Path:
    path = folder / f"{height}-{frames}.mp4"
    line = (
        f"videotestsrc num-buffers={frames} horizontal-speed=5 ! video/x-raw,format=I420,width={width},height={height}"
    )
    line += " ! queue ! openh264enc bitrate=6000000 ! h264parse ! mp4mux ! filesink"
    subprocess.run(["gst-launch-1.0", "-q", *line.split(), f"location={path}"], check=True, capture_output=True)
    return path


def random_boxes(*counts: int) -> Any:
    """Boxes of 40 to 400 pixels a side in a 1080p frame."""
    sides = rng.integers(40, 401, (*counts, 2))
    corners = rng.integers(0, np.array([1920, 1080]) - sides + 1)
    return np.concatenate([corners, corners + sides], axis=-1).astype("f4")


def report(
    name: str, steps: Callable[[], Iterator[object]], frames: int, calls: int, finish: Callable[[], object]
) -> None:
    """Prints the median wall and CPU time for a frame, over five stretches of steps that each have this many frames."""
    wanted = [argument.removeprefix("only=") for argument in sys.argv if argument.startswith("only=")]
    if wanted and not any(text in name for text in wanted):
        return
    try:
        running, stretches = steps(), []
        for _ in range(6):
            start, cpu = time.perf_counter(), time.process_time()
            assert sum(1 for _ in itertools.islice(running, calls)) == calls, "the clip is too short"
            finish()
            stretches.append((time.perf_counter() - start, time.process_time() - cpu))
    except ImportError as error:
        return print(f"| {name} | absent: {error.name} | |")
    wall, cpu = (statistics.median(times) * 1e6 / calls / frames for times in zip(*stretches[1:], strict=True))
    print(f"| {name} | {wall:.1f} | {cpu:.0f} |", flush=True)


def streams(folder: Path) -> None:
    """14 streams of 1080p H.264 to letterboxed half floats in PyTorch, and through none, one or two ResNet-18."""
    import torch
    import torchvision

    torch.set_grad_enabled(False)
    torch.backends.cudnn.benchmark = True
    clip, boxes = make_clip(folder, 1920, 1080, 300), random_boxes(64, STREAMS, CROPS)
    models = [
        torchvision.models.resnet18().to("cuda", torch.half, memory_format=torch.channels_last).eval() for _ in range(2)
    ]
    mean, std = (torch.tensor(values, device="cuda").half().view(3, 1, 1) for values in (MEAN, STD))

    def tensor(batch: gpuvision.Batch) -> Any:
        return torch.from_dlpack(batch).permute(0, 3, 1, 2)

    def ours(stages: int, runs_models: bool) -> Iterator[None]:
        with gpuvision.open([clip] * STREAMS) as video:
            for frames, regions in zip(video, itertools.cycle(boxes)):
                batch = tensor(frames.resize(640, fit="contain", dtype="float16", layout="nhwc", mean=MEAN, std=STD))
                if runs_models:
                    models[0](batch)
                if stages == 2:
                    crops = tensor(frames.crop(regions, 224, dtype="float16", layout="nhwc", mean=MEAN, std=STD))
                    if runs_models:
                        models[1](crops)
                yield

    def nvidia(stages: int, runs_models: bool) -> Iterator[None]:
        import PyNvVideoCodec as codec

        planar = codec.OutputColorType.RGBP
        decoders = [
            codec.ThreadedDecoder(str(clip), 4, use_device_memory=True, output_color_type=planar)
            for _ in range(STREAMS)
        ]
        numbers = np.arange(STREAMS, dtype="f4").repeat(CROPS)[:, None]
        for regions in itertools.cycle(boxes):
            frames = torch.stack([torch.from_dlpack(decoder.get_batch_frames(1)[0]) for decoder in decoders]).half()
            small = torch.nn.functional.interpolate(frames, (360, 640), mode="bilinear")
            batch = (torch.nn.functional.pad(small, (0, 0, 140, 140)) / 255 - mean) / std
            if runs_models:
                models[0](batch)
            if stages == 2:
                listed = torch.from_numpy(np.hstack([numbers, regions.reshape(-1, 4)])).to(
                    "cuda", torch.half, non_blocking=True
                )
                crops = (torchvision.ops.roi_align(frames, listed, 224, 1, 1, True) / 255 - mean) / std
                if runs_models:
                    models[1](crops)
            yield

    def models_alone(stages: int) -> Iterator[None]:
        inputs = [
            torch.rand(count, side, side, 3, device="cuda").half().permute(0, 3, 1, 2)
            for count, side in [(STREAMS, 640), (STREAMS * CROPS, 224)]
        ]
        while True:
            for model, batch in zip(models[:stages], inputs, strict=False):
                model(batch)
            yield

    done = torch.cuda.Event(blocking=True)

    def finish() -> None:
        done.record()
        done.synchronize()

    for stages, runs_models in [(1, False), (1, True), (2, False), (2, True)]:
        job = f"{['a batch', 'a batch and crops'][stages - 1]}, {['no model', 'with models'][runs_models]}"
        for name, steps in [("gpuvision", ours), ("PyNvVideoCodec", nvidia)]:
            report(f"{name}: {job}", functools.partial(steps, stages, runs_models), STREAMS, 48, finish)
        if runs_models:
            report(f"The models alone: {job}", functools.partial(models_alone, stages), STREAMS, 30, finish)


def resident(folder: Path) -> None:
    """Batches and regions of frames that NVIDIA's decoder has left on the GPU."""
    batches, boxes = collections.deque[gpuvision.Batch](maxlen=4), random_boxes(64, 1, 32)

    def steps(held: list[gpuvision.Frames], method: Literal["bilinear", "bilinear2"]) -> Iterator[None]:
        for frames, regions in zip(itertools.cycle(held), itertools.cycle(boxes)):
            if len(frames) == 1:
                batches.append(frames.crop(regions, 224, method=method))
            else:
                batches.append(frames.resize(640, method=method, fit="contain", mean=MEAN, std=STD))
            yield

    def warps(held: list[gpuvision.Frames]) -> Iterator[None]:
        matrices = np.tile([[0.7, 0.1, 0], [-0.1, 0.7, 0]], (64, 1, 32, 1, 1))
        matrices[..., 2] = -0.6 * boxes[..., :2]
        for frames, of_frame in zip(itertools.cycle(held), itertools.cycle(matrices)):
            batches.append(frames.warp(of_frame, 112))
            yield

    def wait_for_last() -> None:
        batches[-1].__dlpack__()

    for width, height, count in [(1920, 1080, 14), (3840, 2160, 14), (1920, 1080, 1)]:
        with gpuvision.open(make_clip(folder, width, height, 56), batch=count) as video:
            held = [frames for frames in video if len(frames) == count]
        for method in METHODS:
            job = f"{'32 new regions' if count == 1 else f'{count} frames to tensors'}, {height}p, {method}"
            report(job, functools.partial(steps, held, method), count, 200, wait_for_last)
        if count == 1:
            report("32 new affine warps to 112 x 112, 1080p", functools.partial(warps, held), 1, 200, wait_for_last)


def file(folder: Path) -> None:
    """One 1080p file to 640 x 640 floats in NumPy."""
    clip = make_clip(folder, 1920, 1080, 220)

    def ours() -> Iterator[object]:
        with gpuvision.open(clip) as video:
            yield from (np.asarray(frames.resize(640, method="bilinear")) for frames in video)

    def opencv() -> Iterator[object]:
        import cv2

        capture = cv2.VideoCapture(str(clip))
        while (frame := capture.read()[1]) is not None:
            yield cv2.dnn.blobFromImage(frame, 1 / 255, (640, 640), swapRB=True)

    for name, steps in [("gpuvision", ours), ("cv2.VideoCapture and blobFromImage", opencv)]:
        report(f"{name}: a file to tensors", steps, 1, 36, lambda: None)


def main() -> None:
    parts = {"streams": streams, "resident": resident, "file": file}
    chosen = [argument for argument in sys.argv[1:] if "=" not in argument] or parts
    print(f"{gpuvision.open([]).device}. Times are in µs a frame.\n\n| Job | Wall time | CPU time |\n|---|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        for name in chosen:
            parts[name](Path(folder))


if __name__ == "__main__":
    main()
