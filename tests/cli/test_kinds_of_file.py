"""Every kind of file that Pillow or tifffile writes is read rightly, or refused with its cause."""

import io
import itertools
import struct

import numpy as np
import pytest
from helpers import ROOT, checkpoint, classify, inspect
from PIL import Image, ImageCms, ImageOps, PngImagePlugin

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
    assert (read(contents) == LEVELS[..., :1]).all() and "use 12 bits" in read.said
    assert read(contents, "--bit-depth 16").max() <= 16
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


def with_xmp(image, packed=False):
    info = PngImagePlugin.PngInfo()
    info.add_itxt("XML:com.adobe.xmp", '<rdf:Description tiff:Orientation="6"/>', zip=packed)
    return saved(image, "PNG", pnginfo=info)


def turned_pngs(image):
    """Orientation 6 in XMP, in EXIF before or after the pixels, and as ImageMagick's text."""
    exif, info = Image.Exif(), PngImagePlugin.PngInfo()
    exif[0x0112] = 6
    info.add_text(
        "Raw profile type exif",
        f"\nexif\n{len(exif.tobytes()):8}\n{exif.tobytes().hex()}\n",
        zip=True,
    )
    early = saved(image, "PNG", exif=exif.tobytes())
    chunk = early[early.index(b"eXIf") - 4 : early.index(b"IDAT") - 4]
    late = early.replace(chunk, b"")[:-12] + chunk + early[-12:]
    return [with_xmp(image), with_xmp(image, True), early, late, saved(image, "PNG", pnginfo=info)]


def test_a_pngs_orientation(read):
    for contents in turned_pngs(Image.fromarray(LEVELS[..., :3])):
        assert (read(contents) == np.rot90(LEVELS[..., :3], -1)).all()


def test_the_depth_is_decided_for_the_whole_set_and_kept(tmp_path):
    for name, levels in (("a/bright", DEEP[..., 0] >> 4), ("b/dim", DEEP[..., 1] >> 7)):
        (tmp_path / "data" / name).parent.mkdir(parents=True)
        Image.fromarray(levels).save(tmp_path / "data" / f"{name}.png")
    answers = []
    for out, flags in (("found", ""), ("given", "--bit-depth 12")):
        classify(
            flags,
            "--steps 3 --batch 2 --conv-std 0.1 --test-share 0 --data",
            tmp_path / "data",
            "--out",
            tmp_path / out,
        )
        answers.append(inspect("predict", tmp_path / out, tmp_path / "data/b"))
    assert (
        answers[0] == answers[1]
        and "bit-depth = 12" in (tmp_path / "found/config.toml").read_text()
    )


def wide_profile():
    """sRGB's, with the colorants of Display P3."""
    profile = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    for tag, xyz in (
        (b"rXYZ", (0.5151, 0.2412, -0.0011)),
        (b"gXYZ", (0.292, 0.6922, 0.0419)),
        (b"bXYZ", (0.1571, 0.0666, 0.7841)),
    ):
        (at,) = struct.unpack_from(">I", profile, profile.index(tag) + 4)
        struct.pack_into(">3i", profile, at + 8, *(round(65536 * value) for value in xyz))
    return bytes(profile)


TWIN = SMOOTH.convert("RGB").point(lambda level: 40 + level * 0.8)


def in_wide_colours(kind):
    wide = ImageCms.profileToProfile(
        TWIN, ImageCms.createProfile("sRGB"), io.BytesIO(wide_profile())
    )
    assert abs(np.asarray(wide, int) - TWIN).max() > 20
    options = {"JPEG": {"quality": 100, "subsampling": 0}, "WEBP": {"lossless": True}}.get(kind, {})
    return saved(wide, kind, icc_profile=wide_profile(), **options)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF"])
def test_a_colour_profile_gives_the_srgb_twin(read, kind):
    assert abs(read(in_wide_colours(kind)) - TWIN).mean() < 1.5


def test_a_png_may_name_its_colours_by_the_codes_of_video(read):
    plain = saved(Image.open(io.BytesIO(in_wide_colours("PNG"))), "PNG", icc_profile=None)
    with_codes = [
        plain[:33] + b"\0\0\0\4cICP" + bytes([12, tones, 0, 1]) + bytes(4) + plain[33:]
        for tones in (13, 16)
    ]
    assert abs(read(with_codes[0]) - TWIN).mean() < 1.5 < abs(read(plain) - TWIN).mean()
    assert "high dynamic range" in read.refusal(with_codes[1])


def test_srgbs_own_profile_and_a_damaged_one_change_nothing(read):
    for profile in (ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes(), b"damaged"):
        assert (read(saved(TWIN, "PNG", icc_profile=profile)) == TWIN).all()


@pytest.mark.parametrize("name", ["turned.heic", "turned.avif"])
def test_heic_and_avif_as_phones_save_them(read, name):
    """Both hold TWIN at twice its size, in the wide profile and with orientation 6."""
    contents = (ROOT / "tests/data" / name).read_bytes()
    assert (
        abs(read(contents, side=80) - np.rot90(TWIN.resize((80, 80), Image.NEAREST), -1)).mean() < 4
    )
    assert "cut off" in read.refusal(contents[: len(contents) * 3 // 4])


@pytest.mark.parametrize("fit", ["stretch", "crop"])
def test_a_panorama(read, fit):
    assert (
        abs(
            read(saved(Image.new("RGB", (20000, 100), (200, 100, 50)), "JPEG"), "--fit", fit)
            - (200, 100, 50)
        )
        < 3
    ).all()


def test_the_onnx_example_has_the_engines_pixels(tmp_path, read):
    pytest.importorskip("torchvision")
    from examples.to_onnx import pixels_of

    for contents in (*turned_pngs(TWIN), in_wide_colours("JPEG")):
        (tmp_path / "x.png").write_bytes(contents)
        assert abs(read(contents) - pixels_of(tmp_path / "x.png", SIDE)).max() <= 1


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
    onnxruntime = pytest.importorskip("onnxruntime")
    from examples.to_onnx import model_of, pixels_of, read_run

    deep = Image.fromarray(DEEP[:23, :, 0] >> (4 if "12" in flags else 0))
    for name, contents in (("a", saved(deep, "PNG")), ("b", with_xmp(SMOOTH.crop((0, 0, 40, 27))))):
        (tmp_path / "data" / name).mkdir(parents=True)
        (tmp_path / "data" / name / "x.png").write_bytes(contents)
    words = "--model resnet18 --image-size 32 --steps 0 --batch 2 --test-share 0 --data"
    classify(flags, words, tmp_path / "data", "--out", tmp_path / "run")
    saved_run = read_run(tmp_path / "run")
    session = onnxruntime.InferenceSession(model_of(saved_run).SerializeToString())
    for result in inspect("predict", tmp_path / "run", tmp_path / "data"):
        pixels = pixels_of(result["image"], **saved_run.reading)
        theirs = session.run(None, {"pixels": pixels[None]})[0][0]
        best = result["top"][1]
        assert 1e-20 < best["probability"] == pytest.approx(theirs[best["label"]].item(), rel=1e-3)
