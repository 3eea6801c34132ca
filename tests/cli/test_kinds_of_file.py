"""Every kind of file that Pillow or tifffile writes is read rightly, or refused with its cause."""

import io
import itertools
import struct

import numpy as np
import pytest
from helpers import checkpoint, classify, inspect
from PIL import Image, ImageOps, PngImagePlugin

SIDE = 40
DEEP = np.random.default_rng(0).integers(0, 1 << 16, (SIDE, SIDE, 5), np.uint16)
LEVELS = (DEEP >> 8).astype(np.uint8)
SMOOTH = Image.fromarray(LEVELS[:4, :4, :4]).resize((SIDE, SIDE))


class Reader:
    """The engine's pixels of a file: the mean image of a set that has only that file."""

    def __init__(self, folder):
        self.folder, self.numbers = folder, itertools.count()

    def __call__(self, contents, *flags, side=SIDE):
        data = self.folder / str(next(self.numbers))
        for name in ("train/a", "train/b", "test/a"):
            (data / name).mkdir(parents=True)
            (data / name / "x.png").write_bytes(contents)
        words = ("--steps 0 --batch 1 --image-size", side, "--data", data, "--out", data / ".run")
        self.said = classify(*words, *flags).stderr
        return checkpoint(data / ".run")["input.mean"].transpose(1, 2, 0)

    def refusal(self, contents, *flags):
        with pytest.raises(AssertionError, match="x.png: cannot be decoded") as failure:
            self(contents, *flags)
        return str(failure.value)


@pytest.fixture
def read(tmp_path):
    return Reader(tmp_path)


def saved(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def tiff(array, **options):
    file = io.BytesIO()
    pytest.importorskip("tifffile").imwrite(file, array, **options)
    return file.getvalue()


def over_white(image):
    image = image.convert("RGBA")
    return np.asarray(Image.alpha_composite(Image.new("RGBA", image.size, "white"), image))[..., :3]


PILLOWS_KINDS = [
    *(("PNG", mode, {}) for mode in ("1", "L", "LA", "P", "RGB", "RGBA")),
    ("PNG", "P", {"transparency": 3, "bits": 4}),
    *(("BMP", mode, {}) for mode in ("1", "L", "P", "RGB")),
    *(("GIF", mode, {}) for mode in ("1", "L", "P")),
    ("GIF", "P", {"transparency": 3}),
    *(
        ("TGA", mode, {"rle": rle})
        for mode in ("L", "LA", "P", "RGB", "RGBA")
        for rle in (False, True)
    ),
    *(("JPEG", mode, {}) for mode in ("L", "RGB", "CMYK")),
    *(("WEBP", mode, {"lossless": exact}) for mode in ("RGB", "RGBA") for exact in (False, True)),
    *(("PPM", mode, {}) for mode in ("1", "L", "RGB")),
    *(("TIFF", mode, {}) for mode in ("1", "L", "LA", "P", "PA", "RGB", "RGBA", "RGBX", "CMYK")),
    *(("TIFF", "RGB", {"compression": how}) for how in ("packbits", "tiff_adobe_deflate", "jpeg")),
    *(("TIFF", "YCbCr", {"compression": how}) for how in ("jpeg", "tiff_lzw")),
    *(("TIFF", "1", {"compression": how}) for how in ("group3", "group4")),
]


@pytest.mark.parametrize(("kind", "mode", "options"), PILLOWS_KINDS, ids=str)
def test_what_pillow_writes(read, kind, mode, options):
    source = SMOOTH if mode.endswith("A") else SMOOTH.convert("RGB")
    contents = saved(source.quantize(16) if mode == "P" else source.convert(mode), kind, **options)
    assert abs(read(contents) - over_white(Image.open(io.BytesIO(contents)))).max() <= 1


@pytest.mark.parametrize("tile", [None, 16, 32, 48])
@pytest.mark.parametrize("array", [LEVELS, DEEP], ids=["8 bits", "16 bits"])
def test_strips_tiles_and_planes(read, array, tile):
    options = {"tile": (tile, tile)} if tile else {"rowsperstrip": 7}
    assert (read(tiff(array[..., 0], byteorder=">", **options)) == LEVELS[..., :1]).all()
    assert (
        read(tiff(array[..., 0], photometric="miniswhite", **options)) == 255 - LEVELS[..., :1]
    ).all()
    assert (read(tiff(array[..., :3], **options)) == LEVELS[..., :3]).all()
    planes = array[..., :3].transpose(2, 0, 1)
    options |= {"photometric": "rgb", "planarconfig": "separate", "compression": "zlib"}
    assert (read(tiff(planes, bigtiff=True, **options)) == LEVELS[..., :3]).all()


def test_further_bands(read):
    def with_bands(*kinds):
        options = {"photometric": "rgb", "planarconfig": "contig", "extrasamples": kinds}
        return read(tiff(LEVELS[..., : 3 + len(kinds)], **options))

    assert (with_bands("unspecified") == LEVELS[..., :3]).all()
    assert (with_bands("unspecified", "unspecified") == LEVELS[..., :3]).all()
    expected = over_white(Image.fromarray(LEVELS[..., [0, 1, 2, 4]]))
    assert abs(with_bands("unspecified", "unassalpha") - expected).max() <= 1
    grey = tiff(LEVELS[..., :3], photometric="minisblack", planarconfig="contig")
    assert "it is grey, and has 3 bands" in read.refusal(grey)
    read(tiff(LEVELS.transpose(2, 0, 1), photometric="minisblack"))
    assert "only the first page" in read.said


@pytest.mark.parametrize(
    ("dtype", "cause"),
    [("i1", "signed"), ("i2", "signed"), ("u4", "32 bits"), ("f2", "floating"), ("f8", "floating")],
)
def test_other_samples_are_refused(read, dtype, cause):
    assert cause in read.refusal(tiff(LEVELS[..., 0].astype(dtype)))


@pytest.mark.parametrize("kind", ["PNG", "TIFF", "PPM"])
def test_twelve_bits_in_sixteen(read, kind):
    twelve = DEEP[..., 0] >> 4
    if kind == "PPM":  # which Pillow 9.4 cannot write in 16 bits
        contents = f"P5 {SIDE} {SIDE} 65535\n".encode() + twelve.astype(">u2").tobytes()
    else:
        contents = saved(Image.fromarray(twelve), kind)
    read(contents)
    assert f"from 0 to {twelve.max()} of 65535" in read.said and "--bit-depth 12" in read.said
    assert (read(contents, "--bit-depth 12") == LEVELS[..., :1]).all() and "black" not in read.said
    assert "--bit-depth 10 does not hold" in read.refusal(contents, "--bit-depth 10")


@pytest.mark.parametrize("bits", [1, 4, 8])
def test_os2_bitmaps(read, bits):
    palette, pixels = LEVELS.tobytes()[: 3 << bits], LEVELS[..., 1].tobytes()
    start = 26 + len(palette)
    header = struct.pack(
        "<2sIIIIHHHH", b"BM", start + len(pixels), 0, start, 12, SIDE, SIDE, 1, bits
    )
    contents = header + palette + pixels
    assert (read(contents) == over_white(Image.open(io.BytesIO(contents)))).all()


def with_xmp(image):
    info = PngImagePlugin.PngInfo()
    info.add_itxt("XML:com.adobe.xmp", '<rdf:Description tiff:Orientation="6"/>')
    return saved(image, "PNG", pnginfo=info)


def test_an_orientation_in_xmp(read):
    assert (read(with_xmp(Image.fromarray(LEVELS[..., :3]))) == np.rot90(LEVELS[..., :3], -1)).all()


@pytest.mark.parametrize("size", [(40, 21), (17, 40)])
def test_crop_and_pad(read, size):
    image = Image.fromarray(LEVELS[: size[1], : size[0], :3])
    assert (
        read(saved(image, "PNG"), "--fit pad") == np.asarray(ImageOps.pad(image, (SIDE, SIDE)))
    ).all()
    side = min(size)
    left, top = ((length - side) // 2 for length in size)
    assert (
        read(saved(image, "PNG"), "--fit crop", side=side)
        == LEVELS[top : top + side, left : left + side, :3]
    ).all()


def test_center_keeps_seven_eighths_unless_the_size_is_right(read):
    upright = LEVELS[:, :32, :3]
    contents = saved(Image.fromarray(upright), "PNG")
    assert (read(contents, "--fit center", side=28) == upright[6:34, 2:30]).all()
    square = LEVELS[..., :3]
    assert (read(saved(Image.fromarray(square), "PNG"), "--fit center") == square).all()


@pytest.mark.parametrize("flags", ["--fit crop", "--fit pad", "--fit center", "--bit-depth 12"])
def test_later_commands_and_the_onnx_example_read_as_the_run_did(tmp_path, flags):
    torch = pytest.importorskip("torch")
    pytest.importorskip("torchvision")
    from examples.to_onnx import Classifier, pixels_of

    deep = Image.fromarray(DEEP[:23, :, 0] >> (4 if "12" in flags else 0))
    for name, contents in (("a", saved(deep, "PNG")), ("b", with_xmp(SMOOTH.crop((0, 0, 40, 27))))):
        (tmp_path / "data" / name).mkdir(parents=True)
        (tmp_path / "data" / name / "x.png").write_bytes(contents)
    words = "--model resnet18 --image-size 32 --steps 0 --batch 2 --test-share 0 --data"
    classify(flags, words, tmp_path / "data", "--out", tmp_path / "run")
    model = Classifier(tmp_path / "run").eval()
    for result in inspect("predict", tmp_path / "run", tmp_path / "data"):
        theirs = model(torch.tensor(pixels_of(result["image"], **model.reading))[None])[0]
        best = result["top"][1]
        assert 1e-20 < best["probability"] == pytest.approx(theirs[best["label"]].item(), rel=1e-3)
