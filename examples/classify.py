"""Takes video files through an ImageNet classifier on ONNX Runtime, all at once.

GST_PLUGIN_PATH=target/plugin python3 examples/classify.py MODEL.onnx FILE...

`scripts/check-model` makes such a model from public weights.
"""

import sys
from concurrent.futures import ThreadPoolExecutor

import gi
import numpy as np
import onnxruntime
from numpy.typing import NDArray
from read_metas import to_source
from tensors import samples
from to_numpy import to_array

gi.require_version("Gst", "1.0")
from gi.repository import Gst

SIDE = 224
TO_TENSOR = (
    'gpuconvertscale fit=cover method=catrom video-direction=auto mean="<0.485,0.456,0.406>" std="<0.229,0.224,0.225>"'
    f" ! video/x-raw,format=RGBP_F32LE,width={SIDE},height={SIDE}"
)


def scores(model: onnxruntime.InferenceSession, tensor: NDArray[np.float32]) -> NDArray[np.float32]:
    return model.run(None, {model.get_inputs()[0].name: tensor[np.newaxis]})[0][0]


def classify(model: onnxruntime.InferenceSession, path: str) -> None:
    for index, sample in enumerate(samples(path, TO_TENSOR)):
        best = scores(model, to_array(sample, "<f4", channels=1, planes=3)).argmax()
        corners = [round(value) for at in (0, SIDE) for value in to_source(sample.get_buffer(), at, at)]
        print(f"{path}, frame {index}: class {best} between the corners {corners}")


def main() -> None:
    Gst.init([])
    model, paths = onnxruntime.InferenceSession(sys.argv[1]), sys.argv[2:]
    with ThreadPoolExecutor(len(paths)) as threads:
        list(threads.map(lambda path: classify(model, path), paths))


if __name__ == "__main__":
    main()
