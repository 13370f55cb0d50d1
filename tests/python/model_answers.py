"""Checks that ResNet-18 answers alike on the plugin's tensors and on Pillow's, and writes the model to a folder.

The weights are timm's resnet18.a1_in1k, under the Apache licence. The photographs are scikit-image's.
"""

import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from classify import SIDE, TO_TENSOR, scores
from huggingface_hub import hf_hub_download
from PIL import Image, ImageOps
from safetensors.numpy import load_file
from skimage import data
from tensors import samples
from to_numpy import to_array

import elements  # noqa: F401 (It starts GStreamer.)


def resnet18():
    weights, nodes = load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")), []

    def node(kind, *inputs, **attributes):
        nodes.append(onnx.helper.make_node(kind, inputs, [f"v{len(nodes)}"], **attributes))
        return nodes[-1].output[0]

    def layer(value, convolution, norm, stride=1):
        pads = [weights[f"{convolution}.weight"].shape[-1] // 2] * 4
        value = node("Conv", value, f"{convolution}.weight", strides=[stride] * 2, pads=pads)
        return node(
            "BatchNormalization", value, *(f"{norm}.{n}" for n in ("weight", "bias", "running_mean", "running_var"))
        )

    value = node(
        "MaxPool", node("Relu", layer("image", "conv1", "bn1", 2)), kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4
    )
    for block in (f"layer{stage}.{index}" for stage in (1, 2, 3, 4) for index in (0, 1)):
        halves = f"{block}.downsample.0.weight" in weights
        inner = node("Relu", layer(value, f"{block}.conv1", f"{block}.bn1", 1 + halves))
        skipped = layer(value, f"{block}.downsample.0", f"{block}.downsample.1", 2) if halves else value
        value = node("Relu", node("Add", layer(inner, f"{block}.conv2", f"{block}.bn2"), skipped))
    value = node("Gemm", node("Flatten", node("GlobalAveragePool", value)), "fc.weight", "fc.bias", transB=1)
    ends = [("image", [1, 3, SIDE, SIDE]), (value, [1, 1000])]
    inputs, outputs = (
        [onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)] for name, shape in ends
    )
    constants = [onnx.numpy_helper.from_array(array, name) for name, array in weights.items() if array.ndim]
    graph = onnx.helper.make_graph(nodes, "resnet18", inputs, outputs, constants)
    return onnx.helper.make_model(graph, ir_version=8, opset_imports=[onnx.helper.make_opsetid("", 17)])


def main():
    folder, failed = Path(sys.argv[1]), False
    onnx.save(resnet18(), folder / "resnet18.onnx")
    model = onnxruntime.InferenceSession(folder / "resnet18.onnx")
    photos = {name: getattr(data, name)() for name in ("chelsea", "coffee", "astronaut", "rocket", "hubble_deep_field")}
    for name, pixels in (photos | {"motorcycle": data.stereo_motorcycle()[0]}).items():
        photo = Image.fromarray(pixels)
        photo.save(folder / f"{name}.png")
        usual = np.asarray(ImageOps.fit(photo, (SIDE, SIDE), Image.Resampling.BICUBIC)) / 255
        usual = ((usual - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).transpose(2, 0, 1).astype("f4")
        (sample,) = samples(str(folder / f"{name}.png"), TO_TENSOR)
        ours, theirs = scores(model, to_array(sample, "<f4", channels=1, planes=3)), scores(model, usual)
        print(f"{name}: classes {ours.argmax()} and {theirs.argmax()}, scores within {abs(ours - theirs).max():.3f}")
        failed |= ours.argmax() != theirs.argmax()
    # ImageNet's classes 281 to 285 are cats, and 967 is an espresso.
    command = [
        sys.executable,
        "examples/classify.py",
        *(folder / name for name in ("resnet18.onnx", "chelsea.png", "coffee.png")),
    ]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    print(printed, end="")
    return int(failed or "class 28" not in printed or "class 967 between the corners [100, 0, 500, 400]" not in printed)


if __name__ == "__main__":
    sys.exit(main())
