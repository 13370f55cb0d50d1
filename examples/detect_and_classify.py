"""Finds the objects in videos or photographs with DETR, and names each with a classifier.

pip install torch timm transformers
python3 examples/detect_and_classify.py FILE...
"""

import sys

import timm
import torch
from transformers import DetrForObjectDetection
from transformers.image_transforms import center_to_corners_format

import gpuvision

SIZE, MEAN, STD = (1200, 800), (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
device = "cuda" if torch.cuda.is_available() else "cpu"
detector = DetrForObjectDetection.from_pretrained("facebook/detr-resnet-50").to(device).eval()
classifier = timm.create_model("resnet18.a1_in1k", pretrained=True).to(device).eval()
describe = timm.data.ImageNetInfo().index_to_description

with gpuvision.open(sys.argv[1:]) as video, torch.inference_mode():
    for frames in video:
        batch = frames.resize(SIZE, mean=MEAN, std=STD)
        found = detector(pixel_values=torch.from_dlpack(batch).to(device))
        scores, kinds = found.logits.softmax(-1)[..., :-1].cpu().max(-1)
        corners = center_to_corners_format(found.pred_boxes).cpu() * torch.tensor(SIZE * 2)
        boxes = [batch.to_source(i, corners[i, scores[i] > 0.9]) for i in range(len(frames))]

        crops = frames.crop(boxes, (224, 224), mean=MEAN, std=STD)
        classes = iter(classifier(torch.from_dlpack(crops).to(device)).argmax(1).tolist())
        for i, frame in enumerate(frames):
            for box, kind in zip(boxes[i], kinds[i, scores[i] > 0.9].tolist(), strict=True):
                label, name = detector.config.id2label[kind], describe(next(classes))
                print(f"{frame.source}\t{frame.timestamp}\t{box.round().astype(int).tolist()}\t{label}\t{name}")
