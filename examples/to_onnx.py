"""A run of a ResNet as an ONNX model. usage: to_onnx.py RUN MODEL.onnx

The model takes N x height x width x 3 pixels, from `pixels_of`, and gives each class's probability.
Its metadata has the classes, and the arguments for `pixels_of`.
"""

import io
import json
import sys

import numpy as np
import onnx
import torch
import torchvision
from PIL import Image, ImageCms, ImageOps
from safetensors import safe_open


def in_8_bits(image: Image.Image, bit_depth: int, is_deep: bool) -> Image.Image:
    if image.mode.startswith("I"):  # Pillow's own conversion would clip at 255
        return Image.fromarray((np.asarray(image) >> (bit_depth - 8)).astype(np.uint8))
    if is_deep and bit_depth < 16:
        raise ValueError("Pillow drops the low bits of 16-bit colour; scale the file to 8 bits")
    return image


def in_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    if not profile:
        return image
    source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
    mode = {"GRAY": "L", "CMYK": "CMYK"}.get(source.profile.xcolor_space.strip(), "RGB")
    converted = ImageCms.profileToProfile(
        image.convert(mode), source, ImageCms.createProfile("sRGB"), outputMode="RGB"
    )
    return converted or image


def pixels_of(path: str, side: int = 224, fit: str = "stretch", bit_depth: int = 16) -> np.ndarray:
    """As the engine reads the file. A run's settings are in `Classifier.reading`."""
    image = Image.open(path)
    is_deep = any(";16" in str(tile[3]) for tile in image.tile) and image.format != "BMP"
    profile = image.info.get("icc_profile")
    image.load()  # a PNG's orientation may stand after its pixels
    image = in_8_bits(ImageOps.exif_transpose(image), bit_depth, is_deep)
    if image.mode != "CMYK":
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    image = in_srgb(image, profile).convert("RGB")
    trims = fit == "center" and image.size != (side, side)
    if fit == "crop" or trims:
        kept = min(image.size) - trims * (min(image.size) // 8)
        left, top = ((length - kept) // 2 for length in image.size)
        image = image.crop((left, top, left + kept, top + kept))
    resize = ImageOps.pad if fit == "pad" else Image.Image.resize
    return np.asarray(resize(image, (side, side), Image.Resampling.BICUBIC), np.float32)


class MeanOfCenters(torch.nn.Module):
    """What a run with --through-centers has in place of the pool."""

    def __init__(self, centers: torch.Tensor) -> None:
        super().__init__()
        self.centers = centers

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        products = x.flatten(2).transpose(1, 2) @ self.centers.T
        return self.centers[(self.centers.square().sum(1) - 2 * products).argmin(2)].mean(1)


class Classifier(torch.nn.Module):
    def __init__(self, run: str) -> None:
        super().__init__()
        file = safe_open(f"{run}/checkpoint.safetensors", "pt")
        self.about, tensors = file.metadata(), {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        self.net = torchvision.models.get_model(
            self.about["model"], num_classes=len(json.loads(self.about["classes"]))
        )
        self.net.load_state_dict({name: tensors[name] for name in self.net.state_dict()})
        for name in tensors:
            if name.endswith(".concepts"):
                self.net.avgpool = MeanOfCenters(tensors[name])
        self.mean, self.scale = tensors["input.mean"], tensors["input.scale"]
        self.reading = {
            "side": json.loads(self.about["image_shape"])[0],
            "fit": self.about.get("fit", "stretch"),
            "bit_depth": int(self.about.get("bit_depth", 16)),
        }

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
    exported = onnx.load(sys.argv[2])
    about = {"classes": model.about["classes"], "pixels_of": json.dumps(model.reading)}
    onnx.helper.set_model_props(exported, about)
    onnx.save(exported, sys.argv[2])
    print(f"{sys.argv[2]} takes pixels_of(path, **{model.reading})")
