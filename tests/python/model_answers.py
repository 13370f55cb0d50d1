"""Checks that examples/detect_and_classify.py answers as the models do with their own preprocessing, and draws its boxes.

The photographs are scikit-image's.
"""

import json
import subprocess
import sys
from pathlib import Path

import timm
import torch
from PIL import Image, ImageDraw
from skimage import data
from torchvision import transforms
from torchvision.ops import box_iou
from transformers import AutoImageProcessor, DetrForObjectDetection

DETR = "facebook/detr-resnet-50"


@torch.inference_mode()
def main():
    folder = Path(sys.argv[1])
    photos = [Image.fromarray(pixels) for pixels in (data.chelsea(), data.coffee(), data.stereo_motorcycle()[0])]
    paths = [folder / name for name in ("cat.png", "coffee.mp4", "motorcycle.jpg")]
    photos[0].save(paths[0])
    photos[1].save(folder / "coffee.png")
    encode = ["ffmpeg", "-v", "error", "-y", "-i", folder / "coffee.png", "-pix_fmt", "yuv420p", "-qp", "8", paths[1]]
    subprocess.run(encode, check=True)
    photos[2].save(paths[2], quality=95)
    printed = subprocess.check_output([sys.executable, "examples/detect_and_classify.py", *paths], text=True)
    rows = [line.split("\t") for line in printed.splitlines()]

    processor, detector = AutoImageProcessor.from_pretrained(DETR), DetrForObjectDetection.from_pretrained(DETR).eval()
    classifier, names = timm.create_model("resnet18.a1_in1k", pretrained=True).eval(), timm.data.ImageNetInfo()
    normalise = transforms.Normalize(processor.image_mean, processor.image_std)
    usual_crop, passed = transforms.Compose([transforms.Resize((224, 224)), transforms.ToTensor(), normalise]), True
    for index, photo in enumerate(photos):
        found = detector(**processor(photo, return_tensors="pt"))
        (theirs,) = processor.post_process_object_detection(found, 0.8, [photo.size[::-1]])
        ours, drawn = [row[2:] for row in rows if row[0] == str(index)], photo.copy()
        for box, label, name in ours:
            box = json.loads(box)
            overlap, nearest = box_iou(torch.tensor([box], dtype=torch.float32), theirs["boxes"])[0].max(0)
            their_label = detector.config.id2label[int(theirs["labels"][nearest])]
            clipped = torch.tensor(box).clamp(torch.tensor(0), torch.tensor(photo.size * 2)).tolist()
            likeliest = classifier(usual_crop(photo.crop(clipped))[None])[0].topk(2).indices.tolist()
            their_names = list(map(names.index_to_description, likeliest))
            print(f"{paths[index].name}: {label} and {their_label} overlap by {overlap:.3f}. {name} and {their_names}")
            passed &= overlap > 0.9 and label == their_label and name in their_names
            ImageDraw.Draw(drawn).rectangle(box, outline="lime", width=2)
            ImageDraw.Draw(drawn).text((clipped[0] + 4, clipped[1] + 4), f"{label}: {name}", "lime")
        passed &= len(ours) >= (theirs["scores"] > 0.95).sum() > 0
        drawn.save(folder / f"{paths[index].stem}-boxes.png")
    return int(not passed)


if __name__ == "__main__":
    sys.exit(main())
