"""An image file as a network's input. It needs only Pillow and NumPy, so it can go with a model."""

import io
import math
from collections.abc import Sequence

import numpy as np
from PIL import ExifTags, Image, ImageCms, ImageOps

Size = tuple[int, int]  # width and height
Box = tuple[float, float, float, float]  # left, top, right and bottom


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


def upright_rgb(image: Image.Image, bit_depth: int) -> Image.Image:
    is_deep = any(";16" in str(tile[3]) for tile in image.tile) and image.format != "BMP"
    profile = image.info.get("icc_profile")
    image.load()  # a PNG's orientation may stand after its pixels
    image = in_8_bits(ImageOps.exif_transpose(image), bit_depth, is_deep)
    if image.mode != "CMYK":
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return in_srgb(image, profile).convert("RGB")


def decoded(path: str, least_side: int, bit_depth: int) -> tuple[Image.Image, Size, Size, int]:
    """The picture, the file's size, where the file starts in it, and how many times smaller it is.

    A reduced JPEG covers a little more than its file, and turning it may put that part first.
    """
    with Image.open(path) as file:
        width, height = file.size
        if least_side == 0 or file.format not in ("JPEG", "MPO"):
            image = upright_rgb(file, bit_depth)
            return image, image.size, (0, 0), 1
        reduction = max(n for n in (1, 2, 4, 8) if n == 1 or n * least_side <= min(file.size))
        file.draft(None, (least_side, least_side))
        turn = file.getexif().get(ExifTags.Base.Orientation)
        left = -width % reduction if turn in (2, 3, 7, 8) else 0
        top = -height % reduction if turn in (3, 4, 6, 7) else 0
        image = upright_rgb(file, bit_depth)
    if turn in (5, 6, 7, 8):
        return image, (height, width), (top, left), reduction
    return image, (width, height), (left, top), reduction


def kept_of(whole: Size, size: Size, fit: str) -> Size:
    trims = fit == "center" and whole != size
    if fit != "crop" and not trims:
        return whole
    width = max(min(whole[1] * size[0] // size[1], whole[0]), 1)
    height = max(min(whole[0] * size[1] // size[0], whole[1]), 1)
    return width - trims * (width // 8), height - trims * (height // 8)


def stb_weights(before: int, after: int) -> np.ndarray:
    """Catmull and Rom's cubic enlarges, and Mitchell's shrinks. Taps past an edge fall on it."""
    b, c = (0, 1 / 2) if after > before else (1 / 3, 1 / 3)
    width = max(before / after, 1)
    taps = np.arange(-math.ceil(2 * width), before + math.ceil(2 * width))
    x = abs(taps + 0.5 - (np.arange(after)[:, None] + 0.5) * before / after) / width
    near = (12 - 9 * b - 6 * c) * x**3 + (12 * b + 6 * c - 18) * x**2 + 6 - 2 * b
    far = -(b + 6 * c) * x**3 + (6 * b + 30 * c) * x**2 - (12 * b + 48 * c) * x + 8 * b + 24 * c
    shares = np.where(x < 1, near, np.where(x < 2, far, 0))
    weights = np.zeros((before, after))
    np.add.at(weights, taps.clip(0, before - 1), (shares / shares.sum(1, keepdims=True)).T)
    return weights.T


def resized(image: Image.Image, box: Box, size: Size, bicubic: bool) -> np.ndarray:
    left, top = int(box[0]), int(box[1])
    image = image.crop((left, top, math.ceil(box[2]), math.ceil(box[3])))
    if image.size == size:
        return np.atleast_3d(image)
    if bicubic:
        inside = (box[0] - left, box[1] - top, box[2] - left, box[3] - top)
        return np.atleast_3d(image.resize(size, Image.Resampling.BICUBIC, inside))
    down, across = stb_weights(image.height, size[1]), stb_weights(image.width, size[0])
    mixed = down @ np.atleast_3d(image).transpose(2, 0, 1) @ across.T
    return np.floor(mixed.transpose(1, 2, 0).clip(0, 255) + 0.5)


def pixels_of(
    path: str,
    side: int | Sequence[int] = 224,
    fit: str = "stretch",
    bit_depth: int = 16,
    scaled: bool = False,
    bicubic: bool = True,
    grey: bool = False,
) -> np.ndarray:
    """Height x width x channels, as the engine reads the file. A model's metadata has the settings.

    `side` may also be a height and a width. With `scaled`, a large JPEG is decoded at a fraction of
    its size. Without `bicubic` it is resized as by the stb library.
    """
    height, width = side if isinstance(side, Sequence) else (side, side)
    longer = max(height, width)
    least_side = max(2 * (longer * 8 // 7 if fit == "center" else longer), 512)
    image, whole, start, reduction = decoded(path, least_side if scaled else 0, bit_depth)
    if grey:
        image = Image.fromarray((np.asarray(image) @ [77, 150, 29] >> 8).astype(np.uint8))
    kept = kept_of(whole, (width, height), fit)
    left, top = ((start[i] + (whole[i] - kept[i]) // 2) / reduction for i in (0, 1))
    box = (left, top, left + kept[0] / reduction, top + kept[1] / reduction)

    inner = (width, height)
    if fit == "pad":
        inner = (
            min(max(round(kept[0] / kept[1] * height), 1), width),
            min(max(round(kept[1] / kept[0] * width), 1), height),
        )
    pixels: np.ndarray = np.zeros((height, width, 1 if grey else 3), np.float32)
    x, y = round((width - inner[0]) / 2), round((height - inner[1]) / 2)
    pixels[y : y + inner[1], x : x + inner[0]] = resized(image, box, inner, bicubic)
    return pixels
