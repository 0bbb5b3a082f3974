"""Bad command lines and files get clear errors, and differently saved files still work."""

import json

import numpy as np
import pytest
from gpt2_models import write_model, write_tensors, write_tokenizer

PROMPT = 'hello the café ## "\\\n\n'
REQUEST = ["--prompt", PROMPT, "--tokens", 8]
TEXT_FILES = ["config.json", "vocab.json", "merges.txt"]
FILES = [*TEXT_FILES, "model.safetensors"]
LFS_POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 548105171\n"


def rewrite(path, change):
    content = change(path.read_text(encoding="utf-8"))
    path.write_bytes(content if isinstance(content, bytes) else content.encode())


def pretty(text):
    return json.dumps(json.loads(text), indent="\t", sort_keys=True)


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ([], "MODEL_DIR is missing"),
        (["m", "--tokens", "1"], "--prompt is missing"),
        (["m", "--prompt", "a"], "--tokens is missing"),
        (["m", "--tokens", "1", "--prompt"], "--prompt needs a value"),
        (["m", "--prompt", "a", "--tokens", "-1"], "whole number"),
        (["m", "--prompt", "a", "--tokens", "1e3"], "whole number"),
        (["m", "--prompt", "a", "--tokens", ""], "whole number"),
        (["m", "--prompt", "a", "--tokens", "9" * 30], "too large"),
        (["m", "--prompt", "a", "b", "--tokens", "1"], 'unexpected argument "b"'),
        (["m", "--prompts", "a"], 'unknown option "--prompts"'),
        (["m", "--prompt", b"caf\xe9", "--tokens", "1"], "not UTF-8 at byte 3"),
    ],
)
def test_refuses_a_bad_command_line(gpt2, args, message):
    error = gpt2.error(*args, status=2)
    assert message in error
    assert "usage:" in error


def test_help_goes_to_standard_output(gpt2):
    assert gpt2.output("--help").startswith("usage: gpt2 MODEL_DIR")


def test_names_an_unknown_device(gpt2, tiny_model):
    assert "ABACUS" in gpt2.error(tiny_model, *REQUEST, "--device", "ABACUS")


def test_fills_the_context_but_no_more(gpt2, tiny_model):
    assert len(gpt2.generate(tiny_model, "abc", 128)) == 128
    assert "context of 131" in gpt2.error(tiny_model, "--prompt", "abc", "--tokens", 129)
    assert "context of 131" in gpt2.error(tiny_model, "--prompt", "a" * 132, "--tokens", 0)


def test_reports_a_failed_write(gpt2, tiny_model):
    with open("/dev/full", "wb") as full:
        result = gpt2.run(tiny_model, *REQUEST, stdout=full)
    assert result.returncode == 1
    assert b"cannot write" in result.stderr


@pytest.mark.parametrize(
    "change",
    [
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace("\n", " \t\n\n"),
        lambda text: "\n" + text + "\n\n \n",
        lambda text: text.rstrip(),
        lambda text: text.removeprefix("#version: 0.2\n"),
    ],
    ids=["bom", "crlf", "cr", "trailing blanks", "blank lines", "no last newline", "no header"],
)
def test_reads_files_however_they_were_saved(gpt2, tiny_model, change):
    before = gpt2.generate(tiny_model, PROMPT, 8)
    for name in ["config.json", "vocab.json"]:
        rewrite(tiny_model / name, pretty)
    for name in TEXT_FILES:
        rewrite(tiny_model / name, change)
    assert gpt2.generate(tiny_model, PROMPT, 8) == before


@pytest.mark.parametrize("name", FILES)
def test_names_a_missing_file(gpt2, tiny_model, name):
    (tiny_model / name).unlink()
    assert name in gpt2.error(tiny_model, *REQUEST)


def test_explains_a_file_given_as_the_folder(gpt2, tiny_model):
    assert "MODEL_DIR is a folder" in gpt2.error(tiny_model / "model.safetensors", *REQUEST)


def test_published_sizes_need_no_config(gpt2, real_model, tmp_path):
    for name in FILES[1:]:
        (tmp_path / name).symlink_to(real_model / name)
    assert gpt2.generate(tmp_path, PROMPT, 8) == gpt2.generate(real_model, PROMPT, 8)


@pytest.mark.parametrize("name", FILES)
def test_recognises_a_git_lfs_pointer(gpt2, tiny_model, name):
    (tiny_model / name).write_text(LFS_POINTER)
    error = gpt2.error(tiny_model, *REQUEST)
    assert name in error
    assert "Git LFS" in error


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("fraction", [0, 0.5])
def test_names_a_truncated_file(gpt2, tiny_model, name, fraction):
    content = (tiny_model / name).read_bytes()
    (tiny_model / name).write_bytes(content[: int(len(content) * fraction)])
    assert name in gpt2.error(tiny_model, *REQUEST)


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("vocab.json", lambda text: text.encode("utf-16"), "UTF-16"),
        ("vocab.json", lambda text: text.encode("cp1252", "replace"), "not UTF-8"),
        ("vocab.json", lambda text: "<!DOCTYPE html>", "web page"),
        ("vocab.json", lambda text: text + text, "nothing after"),
        ("vocab.json", lambda text: text.replace(": 65,", ": 9999,"), "none with id 65"),
        ("vocab.json", lambda text: text.replace(": 65,", ': "65",'), "not a whole number"),
        ("vocab.json", lambda text: text.replace('"A"', '"B"'), "appears twice"),
        ("vocab.json", lambda text: text.replace('"A"', '"AA"'), "byte 0x41"),
        ("vocab.json", lambda text: text.replace('"A"', r'"\ud83d"'), "surrogate"),
        ("merges.txt", lambda text: text + "x y\n", ':12: "xy" is not in'),
        ("merges.txt", lambda text: text + "x y z\n", ":12: expected two tokens"),
        ("merges.txt", lambda text: text.replace("hell o\n", ""), "cut short"),
        ("config.json", lambda text: "{}", 'no "n_head"'),
        ("config.json", lambda text: text[:-1] + ",}", "trailing comma"),
        ("config.json", lambda text: '{"a":' + "[" * 100_000, "nesting"),
        ("config.json", lambda text: '{"n_head": 4}', "does not divide"),
        ("config.json", lambda text: '{"n_head": 0}', "above 0"),
        ("config.json", lambda text: '{\n"n_head": 3,\n"n_layer": 12}', ':3: "n_layer" is 12'),
        ("config.json", lambda text: text.replace("gelu_new", "relu"), "activation_function"),
    ],
)
def test_names_the_file_and_its_fault(gpt2, tiny_model, name, change, message):
    rewrite(tiny_model / name, change)
    error = gpt2.error(tiny_model, *REQUEST)
    assert name in error
    assert message in error


def test_refuses_the_tokenizer_of_another_model(gpt2, tiny_model):
    write_tokenizer(tiny_model, ["a b"])
    assert "has 258 tokens, but" in gpt2.error(tiny_model, *REQUEST)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda tensor: None, "has no tensor"),
        (lambda tensor: tensor.astype(np.float16), "not float32"),
        (lambda tensor: tensor.T.copy(), "has shape [117, 39]"),
        (lambda tensor: tensor.ravel(), "1 dimensions"),
        (lambda tensor: tensor * np.float32("nan"), "NaN"),
    ],
)
def test_names_a_bad_tensor(gpt2, tmp_path, change, message):
    tensors = write_model(tmp_path)
    name = "h.1.attn.c_attn.weight"
    if (changed := change(tensors.pop(name))) is not None:
        tensors[name] = changed
    write_tensors(tmp_path, tensors)
    assert message in gpt2.error(tmp_path, *REQUEST, "--ids")
