"""Batches on NVIDIA's GPUs. `scripts/check-cuda` runs these, which need PyTorch, CuPy and JAX."""

import gc
import subprocess

import numpy as np
import pytest

import gpuvision

pytestmark = pytest.mark.cuda


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    paths = []
    for width, height in [(1920, 1080), (642, 362), (1280, 720)]:
        paths.append(tmp_path_factory.mktemp("clips") / "clip.mp4")
        line = f"videotestsrc num-buffers=30 horizontal-speed=7 ! video/x-raw,format=I420,width={width},height={height}"
        line += " ! openh264enc ! h264parse ! mp4mux ! filesink"
        subprocess.run(["gst-launch-1.0", "-q", *line.split(), f"location={paths[-1]}"], check=True)
    return paths


def test_pytorch_cupy_and_jax_read_what_numpy_reads(clips):
    import cupy
    import jax
    import torch

    for step, frames in enumerate(gpuvision.open(clips)):
        kind = [("float32", (640, 640)), ("float16", (64, 48)), ("uint8", (37, 21))][step % 3]
        batch = frames.resize(kind[1], dtype=kind[0], fit="contain")
        wanted = np.array(batch) if step % 2 else None
        tensors = torch.from_dlpack(batch), cupy.from_dlpack(batch), jax.dlpack.from_dlpack(batch)
        assert tensors[0].is_cuda and tensors[0].data_ptr() == tensors[1].data.ptr
        assert tensors[2].device.platform == "gpu"
        wanted = np.asarray(batch) if wanted is None else wanted
        assert wanted.std() > 0.1
        assert all(
            (got == wanted).all() for got in (tensors[0].cpu().numpy(), tensors[1].get(), np.asarray(tensors[2]))
        )
    assert step == 29
    assert torch.from_dlpack(frames.crop([[]] * 3, 8, dtype=torch.float16)).shape == (0, 3, 8, 8)


def test_frames_that_stay_on_the_gpu_equal_those_that_go_through_the_host(clips):
    videos = gpuvision.open(clips), gpuvision.open(clips, filter="video/x-raw")
    for direct, by_host in zip(*videos, strict=True):
        assert all((a.array() == b.array()).all() for a, b in zip(direct, by_host, strict=True))
        boxes = [[(5.5, 7, 300, 200), (100, 100, 640, 360)]] * 3
        assert (np.asarray(direct.crop(boxes, 96)) == np.asarray(by_host.crop(boxes, 96))).all()


def test_no_batch_is_overwritten_behind_a_slow_consumer_that_drops_its_tensors():
    import torch

    levels = [gpuvision.from_arrays([np.full((8, 8), level, "u1")] * 20) for level in range(251)]
    steps, stream = 5000, torch.cuda.Stream()
    seen = torch.zeros((steps, 2), dtype=torch.uint8, device="cuda")
    torch.cuda.synchronize()
    free_memory = torch.cuda.mem_get_info()[0]
    with torch.cuda.stream(stream):
        for step in range(steps):
            tensor = torch.from_dlpack(levels[step % 251].resize(64, dtype="uint8"))
            torch.cuda._sleep(1_500_000)
            seen[step] = torch.stack(torch.aminmax(tensor))
            del tensor
    torch.cuda.synchronize()
    overwritten = (seen.cpu().numpy() != np.arange(steps)[:, None] % 251).any(axis=1).sum()
    assert overwritten == 0 and free_memory - torch.cuda.mem_get_info()[0] < 200 << 20


def test_a_tensor_outlives_its_video_and_its_stream(clips):
    import cupy

    with gpuvision.open(clips) as video, cupy.cuda.Stream():
        batch = next(video).resize(64)
        wanted, tensor = np.array(batch), cupy.from_dlpack(batch)
        dropped = [cupy.from_dlpack(frames.resize(64)) for frames in video]
    del video, batch, dropped
    gc.collect()
    assert (tensor.get() == wanted).all()
