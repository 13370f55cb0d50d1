"""Pixels, shapes and arguments of `resize`, `crop` and `warp`, against Pillow, cv2 and NumPy."""

import gc
import re
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

import gpuvision

rng = np.random.default_rng(26)
PICTURE = rng.integers(0, 256, (75, 101, 3), "u1")
MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def pillow(picture, size, box=None, method=Image.BILINEAR):
    """C x H x W from 0 to 1. It is in floats, since Pillow rounds between its passes at 8 bits."""
    planes = (Image.fromarray(plane.astype("f4") / 255) for plane in picture.transpose(2, 0, 1))
    return np.array([np.asarray(plane.resize(size, method, box)) for plane in planes]).clip(0, 1)


def test_frames_of_any_size_and_strides_match_pillow():
    pictures = [PICTURE, PICTURE[::-1, ::2, ::-1], np.asfortranarray(PICTURE[:9]), PICTURE[..., 1], PICTURE[:1, :1]]
    frames = gpuvision.from_arrays(pictures)
    assert [frame.size for frame in frames] == [picture.shape[1::-1] for picture in pictures]
    for method, theirs in [("bilinear2", Image.BILINEAR), ("catrom", Image.BICUBIC), ("lanczos", Image.LANCZOS)]:
        batch = frames.resize((40, 30), method=method)
        assert (batch.shape, batch.dtype) == ((5, 3, 30, 40), np.float32)
        for picture, made in zip(pictures, np.asarray(batch), strict=True):
            wanted = pillow(np.dstack([picture] * 3)[..., :3], (40, 30), method=theirs)
            assert made == pytest.approx(wanted, abs=1e-4)
    made = np.asarray(frames.resize((40, 30), method="bilinear"))[0].transpose(1, 2, 0)
    assert made == pytest.approx(cv2.resize(PICTURE.astype("f4") / 255, (40, 30)), abs=1e-4)


@pytest.mark.parametrize(
    ("dtype", "layout", "color"),
    [("float32", "nhwc", "bgr"), (np.float16, "nchw", "rgb"), ("float16", "nhwc", "bgr"), ("uint8", "nchw", "bgr")]
    + [("uint8", "nhwc", "rgb"), ("uint8", "nchw", "gray")],
)
def test_every_kind_of_batch_is_contiguous_at_odd_sizes(dtype, layout, color):
    wanted = pillow(PICTURE, (37, 21))
    wanted = {"rgb": wanted, "bgr": wanted[::-1], "gray": np.tensordot([[0.299, 0.587, 0.114]], wanted, 1)}[color]
    batch = gpuvision.from_arrays([PICTURE] * 3).resize((37, 21), dtype=dtype, layout=layout, color=color)
    array = np.asarray(batch)
    assert array.flags.c_contiguous and array.flags.writeable and (array.shape, array.dtype) == (batch.shape, dtype)
    made = array.transpose(0, 3, 1, 2) if layout == "nhwc" else array
    assert abs(made / (255 if dtype == "uint8" else 1) - wanted).max() < 0.51 / 255


def test_a_letterbox_is_normalised_and_maps_back():
    batch = gpuvision.from_arrays([PICTURE[:50, :100]]).resize(
        40, fit="contain", border=(114, 0, 255), mean=MEAN, std=STD
    )
    wanted = np.empty((3, 40, 40))
    wanted[:] = np.reshape([114, 0, 255], (3, 1, 1)) / 255
    wanted[:, 10:30] = pillow(PICTURE[:50, :100], (40, 20))
    assert np.asarray(batch)[0] == pytest.approx(
        (wanted - np.reshape(MEAN, (3, 1, 1))) / np.reshape(STD, (3, 1, 1)), abs=1e-4
    )
    assert batch.to_source(-1, np.array([[0, 10, 40, 30], [4, 12, 8, 20]])).tolist() == [
        [0, 0, 100, 50],
        [10, 5, 20, 25],
    ]
    assert batch.to_source(0, []).shape == (0, 4)


def test_output_i_is_box_i_whatever_the_box():
    inside = [(3, 4, 50, 60), (0, 0, 101, 75), (100, 74, 101, 75)]
    empty = [(200, 0, 300, 9), (5, 5, 5, 9), (9, 9, 2, 2), (np.nan, 0, 9, 9)]
    boxes = [np.array(inside, "f4"), [], empty + [(-np.inf, 60, 20, 1e30), (10.25, 20.5, 30.75, 33.125)]]
    batch = gpuvision.from_arrays([PICTURE] * 3).crop(boxes, (24, 16), border=51)
    made = np.asarray(batch)
    assert batch.shape == (9, 3, 16, 24) and made[3:7] == pytest.approx(0.2)
    for index, (left, top, right, bottom) in [*enumerate(inside), (7, (0, 60, 20, 75))]:
        assert made[index] == pytest.approx(pillow(PICTURE[top:bottom, left:right], (24, 16)), abs=1e-4)
    assert made[8] == pytest.approx(pillow(PICTURE[20:34, 10:31], (24, 16), (0.25, 0.5, 20.75, 13.125)), abs=1e-4)
    assert batch.to_source(8, [0, 0, 24, 16]) == pytest.approx([10.25, 20.5, 30.75, 33.125])


def test_no_boxes_and_no_frames_give_an_empty_batch():
    for batch in [gpuvision.from_arrays([PICTURE]).crop([np.empty((0, 4))], 8), gpuvision.from_arrays([]).resize(8)]:
        assert len(batch) == 0 and np.asarray(batch).shape == np.from_dlpack(batch, device="cpu").shape == (0, 3, 8, 8)


def test_held_batches_are_never_overwritten_and_outlive_their_video():
    source = gpuvision.Pipeline("videotestsrc num-buffers=60 pattern=snow ! video/x-raw,format=RGB,width=64,height=48")
    held = []
    with gpuvision.open(source) as video:
        for index, frames in enumerate(video):
            batch = frames.resize((64, 48), dtype="uint8", layout="nhwc")
            held.append((frames[0].array(), [batch, np.asarray(batch), np.from_dlpack(batch, device="cpu")][index % 3]))
    del video, batch
    gc.collect()
    assert len(held) == 60 and all((np.asarray(made)[0] == wanted).all() for wanted, made in held)
    assert (np.asarray(frames.resize((64, 48), dtype="uint8", layout="nhwc"))[0] == held[-1][0]).all()


def first_frames(description, filter):
    return next(gpuvision.open(gpuvision.Pipeline(description), filter=filter))


def test_array_has_the_filters_own_format():
    green = "videotestsrc pattern=green ! video/x-raw,format=RGB,width=321,height=240"
    assert first_frames(green, "gpucolorconvert ! video/x-raw,format=HSV")[0].array()[-1, -1].tolist() == [60, 255, 255]
    planes = first_frames(green, "gpucolorconvert ! video/x-raw,format=RGBP_F32LE")[0].array()
    assert planes.shape == (3, 240, 321) and planes[:, -1, -1].tolist() == [0, 1, 0]
    table = first_frames(green, "gpuintegral ! video/x-raw,format=RGB_SUM_U32LE")[0].array()
    assert table.shape == (240, 321, 3) and table[-1, -1].tolist() == [0, 321 * 240 * 255, 0]
    nv12 = first_frames("videotestsrc pattern=green ! video/x-raw,format=NV12,width=322,height=240", None)[0]
    assert nv12.format == "NV12" and cv2.cvtColor(nv12.array(), cv2.COLOR_YUV2RGB_NV12)[
        -1, -1
    ].tolist() == pytest.approx([0, 255, 0], abs=2)
    bayer = first_frames("videotestsrc pattern=green ! video/x-bayer,format=rggb,width=8,height=8", None)
    assert bayer[0].array()[:2, :2].tolist() == [[0, 255], [255, 0]]
    assert np.asarray(bayer.resize(1)).ravel() == pytest.approx([0, 1, 0], abs=1e-4)


def test_regions_are_all_there_whatever_their_ids_and_can_be_cropped():
    ball = "videotestsrc pattern=ball ! video/x-raw,format=GRAY8,width=320,height=240"
    frames = first_frames(ball, "gpublobdetect max-blobs=1 ! gpupyramid levels=2")
    blob, *levels = frames[0].regions
    assert [(level.label, level.id, level.box) for level in levels] == [
        ("pyramid-level", 0, (0, 0, 320, 240)),
        ("pyramid-level", 1, (320, 0, 480, 120)),
    ]
    assert (blob.label, blob.parameters["dark"], round(blob.parameters["x"] + 0.5)) == ("blob", False, 160)
    assert np.asarray(frames.crop([frame.regions for frame in frames], 9))[0, :, 4, 4] == pytest.approx(235 / 255)


def test_bad_arguments_raise_with_what_is_wrong():
    frames = gpuvision.from_arrays([PICTURE])
    cases = [
        (lambda: frames.resize((0, 5)), ValueError, "size"),
        (lambda: frames.resize((5.5, 5)), ValueError, "size"),
        (lambda: frames.resize((1, 2, 3)), ValueError, "size"),
        (lambda: frames.resize("big"), TypeError, "size"),
        (lambda: frames.resize((40000, 1)), ValueError, "32768"),
        (lambda: frames.resize(8, fit="pad"), ValueError, "contain"),
        (lambda: frames.resize(8, method="cubic"), ValueError, "catrom"),
        (lambda: frames.resize(8, dtype=np.int32), ValueError, "int32"),
        (lambda: frames.resize(8, colour="rgb"), TypeError, "color"),
        (lambda: frames.resize(8, border=256), ValueError, "255"),
        (lambda: frames.resize(8, std=0), ValueError, "std"),
        (lambda: frames.resize(8, mean=np.nan), ValueError, "mean"),
        (lambda: frames.resize(8, mean=0.5, dtype="uint8"), ValueError, "floats"),
        (lambda: frames.crop([[], []], 8), ValueError, "2 lists of boxes for 1 frames"),
        (lambda: frames.crop([np.zeros((2, 6))], 8), ValueError, "[2, 6]"),
        (lambda: frames.resize(8).to_source(1, []), IndexError, "picture 1"),
        (lambda: frames[1], IndexError, "out of range"),
        (lambda: gpuvision.from_arrays([np.zeros((4, 4, 4), "u1")]), ValueError, "[4, 4, 4]"),
        (lambda: gpuvision.from_arrays([np.zeros((0, 4), "u1")]), ValueError, "4x0"),
        (lambda: gpuvision.from_arrays([np.zeros((4, 4))]), TypeError, "float64"),
        (lambda: gpuvision.open(0), TypeError, "int"),
        (lambda: gpuvision.open([], batch=0), ValueError, "batch"),
        (lambda: gpuvision.open([], timeout=-1), ValueError, "timeout"),
        (lambda: gpuvision.open([], filter="nonesuch"), ValueError, "nonesuch"),
        (lambda: gpuvision.open([], device="nonesuch"), gpuvision.Error, gpuvision.devices()[0].name),
        (lambda: next(gpuvision.open(gpuvision.Pipeline("nonesuch"))), gpuvision.Error, "nonesuch"),
    ]
    for call, kind, words in cases:
        with pytest.raises(kind, match=re.escape(words)):
            call()


def test_objects_describe_themselves():
    device = gpuvision.devices()[0]
    video = gpuvision.open(gpuvision.Pipeline("videotestsrc ! video/x-raw,format=RGB"), device=device)
    frames = next(video)
    assert device.name in repr(device) and video.device == device.name and "videotestsrc" in repr(video)
    assert repr(frames[-1]) == "<gpuvision.Frame 320x240 RGB of source 0 at 0.000 s>"
    assert repr(frames.resize(8)).startswith("<gpuvision.Batch (1, 3, 8, 8) of float32")
    assert all(getattr(gpuvision, name).__doc__ for name in gpuvision.__all__)


def test_warps_match_cv2_and_map_back():
    smooth = cv2.GaussianBlur(PICTURE, (0, 0), 2)
    affine = np.array([cv2.getRotationMatrix2D((20, 15), angle, 1.3) - [[0, 0, 30], [0, 0, 25]] for angle in (0, 20)])
    perspective = np.array([[[1, 0.1, -20], [0, 1.2, -15], [0.001, 0.002, 1]]])
    frames = gpuvision.from_arrays([smooth, PICTURE, smooth[::-1], smooth[..., 0]])
    batch = frames.warp([affine, [], perspective, affine[1]], (41, 30), method="bilinear", layout="nhwc", border=255)
    wanted = [cv2.warpAffine(smooth.astype("f4"), matrix, (41, 30)) for matrix in affine]
    wanted += [cv2.warpPerspective(smooth[::-1].astype("f4"), perspective[0], (41, 30)), wanted[1][..., [0, 0, 0]]]
    assert np.asarray(batch) * 255 == pytest.approx(np.array(wanted), abs=0.5)
    corners = cv2.perspectiveTransform(
        np.array([[[0, 0], [41, 0], [41, 30], [0, 30]]]) - 0.5, np.linalg.inv(perspective[0])
    )
    assert batch.to_source(2, [[0, 0, 41, 30]])[0] == pytest.approx(
        np.hstack([corners[0].min(0), corners[0].max(0)]) + 0.5
    )

    outside = frames.warp([[[1, 0, 500], [0, 1, 0]], [], [], []], (41, 30), layout="nhwc", border=255)
    assert (np.asarray(outside) == 1).all()
    for matrix, options, words in [
        (np.ones((2, 3)), {}, "singular"),
        (np.eye(3) * np.nan, {}, "finite"),
        (np.eye(2), {}, "shape"),
        (np.eye(3), {"method": "lanczos"}, "catrom"),
    ]:
        with pytest.raises(ValueError, match=words):
            frames.warp([matrix] * 4, 8, **options)


def test_the_readmes_python_lines_run(clip, monkeypatch):
    monkeypatch.chdir(clip("clip.mp4").parent)
    (code,) = re.findall(r"```python\n(.*?)```", (Path(__file__).parents[2] / "README.md").read_text(), re.DOTALL)
    variables = {}
    exec(code, variables)  # noqa: S102
    assert variables["batch"].shape == (1, 3, 640, 640) and variables["crops"].shape[1:] == (3, 224, 224)
