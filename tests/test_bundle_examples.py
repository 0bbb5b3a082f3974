"""The runners in examples_c/bundles, on real weights, against stock tinygrad.

They run with nothing on the PATH and an empty cache, so they can use no Python and no compiler.
"""

import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image, ImageOps

import tgrt

ROOT = Path(__file__).parent.parent
# Twenty tokens: a whole chunk and a part of one.
PROMPT = (
    "Lighthouse keepers in the north wrote down the weather every day, and each winter they would"
)
TOKENS = 12
ORIENTATION = 0x112


def output(*command):
    done = subprocess.run(command, capture_output=True, text=True, timeout=900, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def build(name):
    fetch = [ROOT / "scripts/fetch-model.sh", name, ROOT / "build/models" / name]
    if (done := subprocess.run(fetch, capture_output=True, text=True, check=False)).returncode:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(done.stderr)
    output("make", "-C", ROOT, "-o", "build/lib/libtgrt.so", f"build/runners/{name}")


def export_beside_tinygrad(name, bundle, *args):
    """Exports the bundle and, in parallel, returns stock tinygrad's results for `args`."""
    with ThreadPoolExecutor() as pool:
        exported = pool.submit(output, ROOT / "scripts/export-example.sh", name, bundle)
        lines = output(sys.executable, ROOT / "tests/tinygrad_models.py", name, *args)
        exported.result()
    return [json.loads(line) for line in lines.splitlines()]


@pytest.fixture
def runner(tmp_path):
    def run(name, *args, status=0):
        (empty := tmp_path / "empty").mkdir(exist_ok=True)
        env = {"PATH": str(empty), "TGRT_CACHE_DIR": str(empty), "TGRT_CC": "/absent/cc"}
        command = [ROOT / "build/runners" / name, *map(str, args)]
        done = subprocess.run(command, env=env, capture_output=True, timeout=300, check=False)
        assert done.returncode == status, done.stderr
        assert status == 0 or done.stdout == b""
        return (done.stderr if status else done.stdout).decode()

    return run


@pytest.fixture(scope="module")
def gpt2(tmp_path_factory):
    build("gpt2")
    folder, weights = tmp_path_factory.mktemp("gpt2") / "my model", ROOT / "build/models/gpt2"
    ids = output(ROOT / "build/runners/gpt2", weights, "--prompt", PROMPT, "--tokenize").split()
    expected = export_beside_tinygrad("gpt2", folder, str(TOKENS), *ids)
    yield SimpleNamespace(folder=folder, ids=list(map(int, ids)), expected=expected)
    (folder / "model.tgrt").unlink()  # pytest would keep its 570 MB.


def test_gpt2_generates_what_tinygrad_and_the_plain_c_example_do(gpt2, runner):
    args = ["--prompt", PROMPT, "--tokens", str(TOKENS)]
    ids = runner("gpt2", gpt2.folder, *args, "--ids").split()
    assert 16 < len(gpt2.ids) < 32
    assert ids == [str(step["next"]) for step in gpt2.expected]
    plain = output(ROOT / "build/examples/gpt2", ROOT / "build/models/gpt2", *args)
    assert runner("gpt2", gpt2.folder, *args) == plain


def test_gpt2_decodes_from_the_cache_that_prefill_filled_with_tinygrads_logits(gpt2):
    with tgrt.Device("CPU") as cpu, tgrt.Bundle(gpt2.folder / "model.tgrt", cpu) as bundle:
        model, ids = bundle.instantiate(), np.array(gpt2.ids, np.int32)
        model("prefill", tokens=ids[:16], start=0, last=15)
        for position in range(16, len(ids)):
            logits = model("decode", token=ids[[position]], position=position)["logits"]
    assert logits.argmax() == gpt2.expected[0]["next"]
    assert logits.max() == pytest.approx(gpt2.expected[0]["logit"], abs=2e-3)
    weights = sum(tensor.nbytes for tensor in bundle.tensors if tensor.role == "weight")
    assert weights < 1.01 * 4 * 124_439_808
    assert sum(tensor.role == "state" for tensor in bundle.tensors) == 12


@pytest.mark.parametrize(("words", "new"), [(1025, 0), (1000, 25)])
def test_gpt2_refuses_more_than_its_context(gpt2, runner, words, new):
    error = runner("gpt2", gpt2.folder, "--prompt", " a" * words, "--tokens", new, status=1)
    assert f"{words} prompt tokens and {new} new ones exceed the model's context of 1024" in error


def picture(width, height):
    """Coloured blobs with some grain, different in every direction."""
    random = np.random.default_rng(width)
    blobs = Image.fromarray(random.integers(256, size=(5, 7, 4), dtype=np.uint8))
    smooth = np.dstack([np.array(band.resize((width, height))) for band in blobs.split()])
    return Image.fromarray((smooth + random.normal(0, 8, smooth.shape)).clip(0, 255).astype("u1"))


def save_pictures(folder):
    colour = picture(331, 260).convert("RGB")
    colour.save(folder / "wide.png")
    colour.convert("P").save(folder / "palette.png")
    colour.save(folder / "progressive.jpg", progressive=True, subsampling=0)
    picture(700, 1203).convert("L").save(folder / "tall and grey.png")
    picture(40, 31).save(folder / "small and transparent.png")
    picture(1, 1).convert("RGB").save(folder / "pixel.png")
    for turn in range(2, 9):
        exif = Image.Exif()
        exif.endian, exif[0x100], exif[ORIENTATION] = "<>"[turn % 2], colour.width, turn
        colour.save(folder / f"turned {turn}.jpg", exif=exif, subsampling=0)
    return sorted(folder.iterdir())


def as_timm_would(path):
    with Image.open(path) as stored:
        upright = ImageOps.exif_transpose(stored).convert("RGBA")
    image = Image.alpha_composite(Image.new("RGBA", upright.size, "white"), upright).convert("RGB")
    size = [int(235 * side / min(image.size)) for side in image.size]
    left, top = (round((side - 224) / 2) for side in size)
    image = image.resize(size, Image.Resampling.BICUBIC).crop((left, top, left + 224, top + 224))
    values = (np.array(image) / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    return values.transpose(2, 0, 1).astype(np.float32)


@pytest.fixture(scope="module")
def resnet(tmp_path_factory):
    build("resnet18")
    folder = tmp_path_factory.mktemp("resnet18")
    paths = save_pictures(folder)
    np.save(folder / "images.npy", [as_timm_would(path) for path in paths])
    results = export_beside_tinygrad("resnet18", folder / "model.tgrt", folder / "images.npy")
    expected = {path: np.array(one["output"]) for path, one in zip(paths, results, strict=True)}
    return SimpleNamespace(folder=folder, bundle=folder / "model.tgrt", expected=expected)


def test_resnet_gives_tinygrads_top_five_for_each_kind_of_image(resnet, runner):
    for path, expected in resnet.expected.items():
        rows = [line.split() for line in runner("resnet18", resnet.bundle, path).splitlines()]
        probabilities, classes = [float(p[:-1]) / 100 for p, _ in rows], [int(c) for _, c in rows]
        # JPEG decoders may round differently.
        tolerance = 0.03 if path.suffix == ".jpg" else 0.0005
        assert probabilities == pytest.approx(list(expected[classes]), rel=tolerance), path.name
        assert probabilities == pytest.approx(sorted(expected)[:-6:-1], rel=tolerance), path.name


def test_resnet_names_classes_from_a_label_file_saved_on_windows(resnet, runner, tmp_path):
    labels = tmp_path / "labels.txt"
    lines = [f"thé %s {index}" for index in range(1000)]
    labels.write_text("\n".join([*lines, "", ""]), encoding="utf-8-sig", newline="\r\n")
    printed = runner("resnet18", resnet.bundle, resnet.folder / "wide.png", labels)
    assert re.fullmatch(r"( *[\d.]+% +(\d+)  thé %s \2\n){5}", printed)


def test_resnet_says_what_is_wrong_with_its_files(resnet, runner, tmp_path):
    def error(*args):
        return runner("resnet18", *args, status=1)

    photo, bad = resnet.folder / "wide.png", tmp_path / "bad"
    assert f"cannot read {bad}: No such file" in error(resnet.bundle, bad)
    assert "Is a directory" in error(resnet.bundle, tmp_path)
    halves = [path.read_bytes()[:5000] for path in (photo, resnet.folder / "turned 2.jpg")]
    for content in [b"", b"<html>", *halves]:
        bad.write_bytes(content)
        assert "give a whole JPEG or PNG" in error(resnet.bundle, bad)
    bad.write_text("background\n" * 1001)
    assert "has 1001 lines, but the model has 1000" in error(resnet.bundle, photo, bad)
    bad.write_text("tench\n" * 1000, encoding="utf-16")
    assert "is not UTF-8" in error(resnet.bundle, photo, bad)
    assert "bundle" in error(photo, photo)
    assert "usage" in runner("resnet18", photo, status=2)
