"""Image files give Pillow's pixels, upright and over white."""

import io

import numpy as np
import pytest
from helpers import checkpoint, classify, refusal
from PIL import Image, ImageOps

SIDE = 24
PHOTO = Image.fromarray(np.random.default_rng(0).integers(0, 256, (4, 4, 3), np.uint8)).resize(
    (SIDE, SIDE)
)


def saved(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def folder_of(tmp_path, name, contents):
    for folder in ("train/a", "train/b", "test/a"):
        (tmp_path / "data" / folder).mkdir(parents=True)
        (tmp_path / "data" / folder / name).write_bytes(contents)
    return tmp_path / "data"


def our_pixels(tmp_path, name, contents):
    classify(
        "--steps 0 --image-size",
        SIDE,
        "--data",
        folder_of(tmp_path, name, contents),
        "--out",
        tmp_path / "run",
    )
    return checkpoint(tmp_path / "run")["input.mean"].transpose(1, 2, 0)


def without_huffman_tables(jpeg):
    while (at := jpeg.find(b"\xff\xc4")) >= 0:
        jpeg = jpeg[:at] + jpeg[at + 2 + int.from_bytes(jpeg[at + 2 : at + 4], "big") :]
    return jpeg


def turned(kind, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return saved(PHOTO, kind, exif=exif.tobytes())


FILES = {
    **{f"{n}.jpg": turned("JPEG", n) for n in range(2, 9)},
    "6.png": turned("PNG", 6),
    "8.webp": turned("WEBP", 8),
    "stray.jpe": saved(PHOTO, "JPEG").replace(b"\xff\xdb", b"\0\0\7\xff\xdb"),
    "frame.jpg": without_huffman_tables(saved(PHOTO, "JPEG")),
    "webp.jpg": saved(PHOTO, "WEBP"),
    "lzw.tif": saved(PHOTO, "TIFF", compression="tiff_lzw"),
    "colour.pnm": saved(PHOTO, "PPM"),
    "bits.pbm": saved(PHOTO.convert("1"), "PPM"),
    "a.bmp": saved(PHOTO, "BMP"),
    "a.gif": saved(PHOTO, "GIF"),
    "a.tga": saved(PHOTO, "TGA"),
}


@pytest.mark.parametrize("name", FILES)
def test_pillows_pixels(tmp_path, name):
    expected = np.asarray(
        ImageOps.exif_transpose(Image.open(io.BytesIO(FILES[name]))).convert("RGB")
    )
    assert abs(our_pixels(tmp_path, name, FILES[name]) - expected).max() <= 1


@pytest.mark.parametrize(
    ("contents", "level"),
    [
        (b"P5 2048 1536 65535\n" + b"\x80\x01" * 2048 * 1536, 128),
        (b"P5\n# note\n2 2\n15\n\5\5\5\5", 85),
        (b"P2 2 1 1000\n200 200\n", 51),
    ],
    ids=["16 bits", "maxval 15", "text"],
)
def test_grey_maps_are_scaled_by_maxval(tmp_path, contents, level):
    assert (our_pixels(tmp_path, "a.pgm", contents) == level).all()


@pytest.mark.parametrize("kind", ["PNG", "WEBP", "TIFF"])
def test_a_clear_background_is_white(tmp_path, kind):
    drawing = np.zeros((SIDE, SIDE, 4), np.uint8)
    drawing[:8, :, 3] = 255
    pixels = our_pixels(tmp_path, "a.png", saved(Image.fromarray(drawing), kind, lossless=True))
    assert (pixels[:8] == 0).all() and (pixels[8:] == 255).all()


@pytest.mark.parametrize("kind", ["BMP", "GIF", "TGA", "PPM", "JPEG", "WEBP", "TIFF", "PNG"])
def test_half_a_file_is_cut_off(tmp_path, kind):
    whole = saved(PHOTO.resize((200, 200)), kind)
    assert "cut off" in refusal(
        "--dry-run --data", folder_of(tmp_path, "a.png", whole[: len(whole) // 2])
    )


def test_a_kind_that_is_not_read_says_so(tmp_path):
    assert "kind of TIFF" in refusal(
        "--dry-run --data", folder_of(tmp_path, "a.tif", saved(PHOTO.convert("F"), "TIFF"))
    )
