"""A run of a ResNet as an ONNX model. usage: to_onnx.py RUN MODEL.onnx

The model takes N x height x width x 3 pixels, from `pixels_of`, and gives each class's probability.
"""

import json
import sys

import numpy as np
import torch
import torchvision
from PIL import Image, ImageOps
from safetensors import safe_open


def pixels_of(path: str, side: int = 224) -> np.ndarray:
    image = ImageOps.exif_transpose(Image.open(path)).convert("RGBA")
    image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")
    return np.asarray(image.resize((side, side), Image.Resampling.BICUBIC), np.float32)


class Classifier(torch.nn.Module):
    def __init__(self, run: str) -> None:
        super().__init__()
        file = safe_open(f"{run}/checkpoint.safetensors", "pt")
        self.about, tensors = file.metadata(), {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        self.net = torchvision.models.get_model(
            self.about["model"], num_classes=len(json.loads(self.about["classes"]))
        )
        self.net.load_state_dict({name: tensors[name] for name in self.net.state_dict()})
        self.mean, self.scale = tensors["input.mean"], tensors["input.scale"]

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        return self.net(((pixels - self.mean) * self.scale).permute(0, 3, 1, 2)).softmax(1)


if __name__ == "__main__":
    model = Classifier(sys.argv[1]).eval()
    example = torch.zeros(1, *json.loads(model.about["image_shape"]))
    torch.onnx.export(
        model,
        (example,),
        sys.argv[2],
        input_names=["pixels"],
        dynamic_axes={"pixels": [0]},
        dynamo=False,
    )
