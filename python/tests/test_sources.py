"""Files and photographs as users have them, good and bad."""

import os
import re
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image, ImageOps

import gpuvision
from conftest import assert_alike, ffmpeg, number_of, rgb, scene

TONE = "-f lavfi -i sine=duration=1"


def frames_and_errors(video):
    frames, errors = [], []
    while True:
        try:
            frames.extend(next(video))
        except gpuvision.Error as error:
            errors.append(str(error))
        except StopIteration:
            return frames, errors


def test_files_of_different_sizes_lengths_and_formats_give_every_frame_in_order(clip):
    kinds = [
        ("a.mp4", (160, 96), 7, "-c:v libx264 -bf 2 -qp 10", TONE),
        ("b.webm", (131, 75), 3, "-c:v libvpx-vp9 -crf 10", ""),
        ("c.mkv", (64, 200), 5, "-c:v ffv1 -pix_fmt yuv422p10le -c:a flac", TONE),
        ("d.avi", (320, 180), 1, "-c:v mjpeg -q 2 -pix_fmt yuvj420p", ""),
        ("e.ts", (176, 144), 6, "-c:v mpeg2video -q 2 -r 10 -c:a mp2", TONE),
    ]
    seen, steps = [[] for _ in kinds], []
    for frames in gpuvision.open([clip(*kind) for kind in kinds]):
        steps.append([frame.source for frame in frames])
        for frame, picture in zip(frames, rgb(frames, (80, 60)), strict=True):
            assert frame.size == kinds[frame.source][1]
            wanted = Image.fromarray(scene(*frame.size, len(seen[frame.source]))).resize((80, 60), Image.BILINEAR)
            assert_alike(picture, np.asarray(wanted))
            seen[frame.source].append(frame.timestamp)
    assert steps == [[0, 1, 2, 3, 4], [0, 1, 2, 4], [0, 1, 2, 4], [0, 2, 4], [0, 2, 4], [0, 4], [0]]
    assert seen[0] == pytest.approx([0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6])


def test_batches_take_the_sources_in_turn_and_the_last_is_short(clip):
    video = gpuvision.open([clip("a.mp4", count=8), clip("b.mp4", count=3)], batch=4)
    steps = [[(f.source, number_of(p)) for f, p in zip(frames, rgb(frames), strict=True)] for frames in video]
    assert steps == [[(0, 0), (1, 0), (0, 1), (1, 1)], [(0, 2), (1, 2), (0, 3), (0, 4)], [(0, 5), (0, 6), (0, 7)]]


@pytest.mark.parametrize("angle", [90, 180, 270])
def test_a_rotated_clip_is_upright_as_ffmpeg_shows_it(clip, tmp_path, angle):
    ffmpeg(
        "-i", clip("flat.mp4", options="-qp 4"), "-c", "copy", "-metadata:s:v", f"rotate={angle}", tmp_path / "r.mp4"
    )
    frames = next(gpuvision.open(tmp_path / "r.mp4"))
    width, height = frames[0].size
    assert (width, height) == ((160, 96) if angle == 180 else (96, 160))
    shown = ffmpeg("-i", tmp_path / "r.mp4", "-frames:v", 1, "-f", "rawvideo", "-pix_fmt", "rgb24", "-")
    upright = np.frombuffer(shown, "u1").reshape(height, width, 3)
    assert_alike(rgb(frames)[0], upright)
    crop = frames.crop([[(10, 20, 70, 90)]], (60, 70), dtype="uint8", layout="nhwc")
    assert_alike(np.asarray(crop)[0], upright[20:90, 10:70])
    assert crop.to_source(0, [[0, 0, 60, 70]]) == pytest.approx(np.array([[10, 20, 70, 90]]))
    warped = frames.warp([[[1, 0, -10], [0, 1, -20]]], (60, 70), dtype="uint8", layout="nhwc")
    assert_alike(np.asarray(warped)[0], upright[20:90, 10:70])


def test_an_anamorphic_clip_has_square_pixels(clip):
    frames = next(gpuvision.open(clip("wide.mp4", (120, 96), options="-vf setsar=4/3 -qp 4")))
    assert frames[0].size == (160, 96)
    batch = frames.resize((80, 80), fit="contain", dtype="uint8", layout="nhwc")
    assert np.flatnonzero(np.asarray(batch)[0].any(axis=(1, 2)))[[0, -1]].tolist() == [16, 63]
    assert batch.to_source(0, [0, 16, 80, 64]) == pytest.approx([0, 0, 160, 96])


def test_an_hdr_clip_is_tone_mapped(tmp_path):
    # PQ's code for 203 nits, which is SDR's white, in limited-range 10-bit luma.
    planes = np.concatenate([np.full(64 * 64, 573), np.full(64 * 32, 512)]).astype("<u2").tobytes()
    tags = "-colorspace bt2020nc -color_primaries bt2020 -color_trc smpte2084 -color_range tv"
    command = f"-f rawvideo -pix_fmt yuv420p10le -s 64x64 -i - {tags} -c:v libx265 -x265-params log-level=none:qp=4"
    ffmpeg(*command.split(), tmp_path / "hdr.mp4", stdin=planes)
    frames = next(gpuvision.open(tmp_path / "hdr.mp4"))
    assert np.asarray(frames.resize(8)) == pytest.approx(0.90, abs=0.01)
    assert frames[0].array()[0, 0] == 573


def test_photographs_follow_their_exif_orientation(tmp_path):
    paths = [tmp_path / f"{number}.jpg" for number in range(1, 9)] + [tmp_path / "6.png"]
    for path in paths:
        exif = Image.Exif()
        exif[0x0112] = int(path.stem)
        Image.fromarray(scene(90, 60)).save(path, exif=exif, quality=95)
    (frames,) = gpuvision.open(paths)
    for path, frame, picture in zip(paths, frames, rgb(frames, (48, 48)), strict=True):
        upright = ImageOps.exif_transpose(Image.open(path))
        assert frame.size == upright.size
        assert_alike(picture, np.asarray(upright.resize((48, 48), Image.BILINEAR)))


def test_the_size_may_change_mid_stream(clip, tmp_path):
    sizes = [(160, 96), (320, 240), (64, 64)]
    (tmp_path / "all.h264").write_bytes(
        b"".join(clip("part.h264", size, 3, "-qp 4 -bf 0").read_bytes() for size in sizes)
    )
    (frames,) = gpuvision.open(tmp_path / "all.h264", batch=100)
    assert [frame.size for frame in frames] == [size for size in sizes for _ in range(3)]
    assert [number_of(picture) for picture in rgb(frames, (32, 32))] == [0, 1, 2] * 3


def test_a_thousand_files_take_flat_memory(clip, tmp_path):
    Image.fromarray(scene(320, 240)).save(tmp_path / "photo.jpg")
    paths, footprints, count = [clip("a.mp4", count=2), tmp_path / "photo.jpg"] * 500, [], 0
    for frames in gpuvision.open(paths):
        assert len(frames) <= 16
        count += len(rgb(frames, (32, 32)))
        with open("/proc/self/statm") as pages:
            megabytes = int(pages.read().split()[1]) * 4096 >> 20
        footprints.append((megabytes, len(os.listdir("/proc/self/fd")), len(os.listdir("/proc/self/task"))))
    early, late = (np.max(part, axis=0) for part in np.array_split(footprints, 3)[::2])
    assert count == 1500 and (late - early <= [30, 20, 40]).all(), (early, late)


def test_bad_files_among_good_ones_each_raise_once_with_their_name(clip, tmp_path):
    good = clip("good.mp4", count=5)
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "truncated.mp4").write_bytes(good.read_bytes()[:900])
    (tmp_path / "notes.txt").write_text("These are no pictures. " * 99)
    for name in ("sound.m4a", "sound.wav", "sound.mp3", "sound.ogg"):
        ffmpeg(*TONE.split(), tmp_path / name)
    causes = {
        "missing.mp4": "No such file",
        "empty.mp4": "no data|empty",
        "truncated.mp4": "no playable streams|corrupt|incomplete",
        "notes.txt": "text file|type of stream",
        "sound.m4a": "no video",
        "sound.wav": "no video",
        "sound.mp3": "no video",
        "sound.ogg": "no video",
        "": "is a directory",
    }
    frames, errors = frames_and_errors(gpuvision.open([good, *(tmp_path / name for name in causes), good]))
    assert sorted(frame.source for frame in frames) == [0] * 5 + [len(causes) + 1] * 5
    assert len(errors) == len(causes)
    for name, cause in causes.items():
        (error,) = (error for error in errors if error.startswith(f"{tmp_path / name}: "))
        assert re.search(cause, error), error


def test_a_truncated_file_raises_however_early_its_demuxer_finds_out(clip, tmp_path):
    """`decodebin` drops an error that comes while it is still starting the demuxer."""
    good = clip("good.mp4", count=1)
    (tmp_path / "truncated.mp4").write_bytes(good.read_bytes()[:900])
    frames, errors = frames_and_errors(gpuvision.open([tmp_path / "truncated.mp4", good] * 200))
    assert (len(frames), len(errors)) == (200, 200)


def test_file_names_are_only_ever_names(clip, tmp_path, monkeypatch):
    names = ["a b.mp4", 'it\'s "quoted".mp4', "x ! fakesink.mp4", "100% #1?.mp4", "12:30.mp4", "Ünï.mp4", "\udcff.mp4"]
    paths = [clip(name, count=1) for name in names]
    monkeypatch.chdir(tmp_path)
    (frames,) = gpuvision.open([*names, *paths, paths[3].as_uri()])
    assert len(frames) == 15


def run_with(code, **variables):
    return subprocess.run(
        [sys.executable, "-c", code],
        check=False,
        env=os.environ | variables,
        capture_output=True,
        text=True,
        timeout=200,
    )


def test_a_missing_codec_or_gstreamer_names_what_to_install(clip, tmp_path):
    code = f"import gpuvision; next(gpuvision.open({str(clip('a.mp4'))!r}))"
    unranked = run_with(code, GST_PLUGIN_FEATURE_RANK="avdec_h264:0,openh264dec:0,nvh264dec:0,vah264dec:0")
    assert re.search(r"gpuvision.Error: .*a.mp4: GStreamer has no H.264.* gstreamer1.0-libav", unranked.stderr)
    no_plugins = run_with(code, GST_PLUGIN_SYSTEM_PATH=str(tmp_path), GST_REGISTRY=str(tmp_path / "registry"))
    assert re.search(r"gpuvision.Error: .* gstreamer1.0-plugins-base", no_plugins.stderr)
    (tmp_path / "libgstreamer-1.0.so.0").touch()
    no_library = run_with(code, LD_LIBRARY_PATH=str(tmp_path))
    assert re.search(r"ImportError: gpuvision needs GStreamer.* gstreamer1.0-plugins-base", no_library.stderr)


@pytest.mark.parametrize("is_loaded_first", [False, True])
def test_it_works_beside_the_installed_plugin(is_loaded_first):
    """`scripts/test` puts the plugin on GST_PLUGIN_PATH."""
    make = "assert Gst.ElementFactory.make('gpuconvertscale')"
    code = f"""
import gi; gi.require_version("Gst", "1.0")
from gi.repository import Gst
import gpuvision, numpy
Gst.init([])
assert Gst.Registry.get().find_plugin("gpuvision").get_filename()
{make if is_loaded_first else ""}
frames = next(gpuvision.open(gpuvision.Pipeline("videotestsrc pattern=white ! video/x-raw,format=RGB"), filter="gpupyrdown"))
print(frames[0].size, numpy.asarray(frames.resize(8, method="bilinear")).min().round(3))
{make}
"""
    result = run_with(code)
    assert (result.stdout, result.stderr) == ("(160, 120) 1.0\n", "")


def test_the_process_exits_cleanly_with_sources_open_and_work_in_flight(clip):
    code = f"""
import gpuvision, numpy, threading
sources = [{str(clip("a.mp4", count=20))!r}, gpuvision.Pipeline("videotestsrc is-live=true")]
video, other = gpuvision.open(sources), gpuvision.open(sources)
held = next(video).resize(640), gpuvision.from_arrays([numpy.zeros((9, 9, 3), "u1")]).resize(640)
threading.Thread(target=lambda: [None for _ in other], daemon=True).start()
"""
    result = run_with(code)
    assert (result.returncode, result.stderr) == (0, "")
