"""examples/read_metas.py finds every region, whatever their ids."""

from read_metas import GLib, Gst, regions

Gst.init([])


def found(elements):
    pipeline = Gst.parse_launch(
        "videotestsrc pattern=snow ! video/x-raw,format=GRAY8,width=320,height=240"
        f" ! gpublobdetect threshold=0 max-blobs=40 ! {elements} ! appsink name=sink max-buffers=1"
    )
    pipeline.set_state(Gst.State.PLAYING)
    sample = pipeline.get_by_name("sink").emit("pull-sample")
    pipeline.set_state(Gst.State.NULL)
    return [
        (GLib.quark_to_string(region.roi_type), region.id, region.x + region.w)
        for region in regions(sample.get_buffer())
    ]


blobs = found("identity")
assert len(blobs) == 40
uncut = [(kind, number, right - 100) for kind, number, right in blobs if right > 100]
assert 0 < len(uncut) < 40 and found("gpuconvertscale crop-left=100") == uncut
with_levels = found("gpupyramid")
assert with_levels[:40] == blobs and [region[:2] for region in with_levels[40:]] == [
    ("pyramid-level", n) for n in range(4)
]
