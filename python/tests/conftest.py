"""Clips and pictures for the tests. ffmpeg makes and decodes them, so they share nothing with GStreamer."""

import subprocess

import numpy as np
import pytest


def ffmpeg(*arguments, stdin=None):
    return subprocess.run(
        ["ffmpeg", "-v", "error", "-y", *map(str, arguments)], input=stdin, check=True, stdout=-1
    ).stdout


def scene(width, height, number=0):
    """Smooth colours, with a white square at the top left, and the frame's number in the level of blue."""
    y, x = np.indices((height, width))
    picture = np.stack([40 + 170 * x // width, 40 + 170 * y // height, np.full_like(x, 30 + 10 * number)], axis=2)
    picture[: height // 4, : height // 4] = 235
    return picture.astype("u1")


def number_of(picture):
    """The number of a frame of `scene`, from H x W x 3 bytes."""
    return round((np.median(picture[..., 2]) - 30) / 10)


def assert_alike(actual, expected, mean=3.0):
    """For pictures that have been through a codec or another resizer."""
    assert actual.shape == expected.shape
    assert abs(actual.astype("f4") - expected).mean() < mean


def rgb(frames, size=None, **options):
    return np.asarray(frames.resize(size or frames[0].size, dtype="uint8", layout="nhwc", **options))


@pytest.fixture
def clip(tmp_path):
    """Writes `count` frames of `scene` at 10 a second, with further options for ffmpeg."""

    def write(name, size=(160, 96), count=4, options="", inputs=""):
        frames = b"".join(scene(*size, number).tobytes() for number in range(count))
        source = f"-f rawvideo -pix_fmt rgb24 -s {size[0]}x{size[1]} -r 10 -i - {inputs}"
        ffmpeg(*source.split(), "-pix_fmt", "yuv420p", *options.split(), f"file:{tmp_path / name}", stdin=frames)
        return tmp_path / name

    return write
