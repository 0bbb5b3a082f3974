"""The manual's code runs, and what its pages refer to exists.

docs/internals/testing.md has the conventions for code blocks. A page's blocks run in order in one
empty folder, so a block can use a file that an earlier block saved.
"""

import os
import re
import subprocess
import sys

import pytest
from docs.doc_pages import (
    INDEX,
    MANUAL,
    PAGES,
    ROOT,
    anchors_of,
    blocks_of,
    links_of,
    name_of,
    prose_of,
)

STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Werror", f"-I{ROOT}/include", "-I."]
LINK = [f"-L{ROOT}/build/lib", "-ltgrt", "-lm", "-ldl", "-pthread"]
COMPILERS = {"c": ["cc", "-std=c11"], "cpp": ["c++", "-std=c++17"]}
SUFFIXES = {"c": "c", "llvm": "ll", "opencl": "cl", "cuda": "cu", "ptx": "ptx", "hip": "hip"}
TARGETS = {"llvm": "native", "opencl": "CL", "cuda": "sm_90", "ptx": "sm_90", "hip": "gfx1100"}
# The shell lines that may run. Any other line might install or download something, so its block
# must be marked `not run`.
HARMLESS = re.compile(r"(\w+=\S* +)*(cc |c\+\+ |tgrt |build/bin/tgrt |\./)|#|$")
COMPILE_ON_DEVICE = "tg_binary *b; check(tg_binary_compile(device, NULL, &source, 1, NULL, &b));"
NOT_INSTALLED = re.compile(r"no \w+ compiler|no usable libLLVM|cannot open (CL|DSP|CUDA|HIP|LLVM)")


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    """A shell in which every test device opens, with a cache of its own."""
    script = 'eval "$(scripts/env.sh)" && env -0'
    listed = subprocess.check_output(["bash", "-c", script], cwd=ROOT, text=True)
    variables = dict(entry.split("=", 1) for entry in listed.split("\0") if entry)
    cache = str(tmp_path_factory.mktemp("cache"))
    return variables | {"TGRT_CACHE_DIR": cache, "PYTHONPATH": str(ROOT / "python")}


class Reader:
    """Runs a page's blocks in a folder that has the checkout's headers, library and fixtures."""

    def __init__(self, folder, environment):
        self.folder, self.environment = folder, dict(environment)
        (folder / "build").mkdir()
        for path in ["include", "kernels", "build/lib", "build/bin", "build/kernels", "tests"]:
            (folder / path).symlink_to(ROOT / path)

    def run(self, *command):
        options = {"cwd": self.folder, "env": self.environment, "timeout": 120}
        done = subprocess.run(command, capture_output=True, text=True, **options)
        if done.returncode and NOT_INSTALLED.search(done.stderr) and os.getenv("CI") != "true":
            pytest.skip(done.stderr)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def save(self, name, text):
        (self.folder / name).write_text(text)
        return name

    def program(self, language, path):
        self.run(*COMPILERS[language], *STRICT, path, "-o", "block", *LINK)
        return self.run("./block")

    def fragment(self, code):
        self.save("fragment.inc", code + "\n")
        return self.program("c", ROOT / "tests/docs/fragment.c")

    def kernel(self, language, code, target):
        self.environment["KERNEL_SOURCE"] = code
        if language == "opencl":
            self.environment["TGRT_DEVICE"] = target
            return self.fragment(COMPILE_ON_DEVICE)
        path = self.save(f"kernel.{SUFFIXES[language]}", code)
        return self.run("tgrt", "compile", path, "--target", target)

    def shell(self, shown, code):
        for line in shown.replace("\\\n", " ").splitlines():
            assert HARMLESS.match(line), f"say why `{line}` is not run"
        return self.run("bash", "-euo", "pipefail", "-c", code)

    def output_of(self, block):
        language, notes = block.language, block.notes
        code = notes["given"] + "\n" + block.code if "given" in notes else block.code
        self.environment["TGRT_DEVICE"] = notes.get("device", "")
        if target := notes.get("kernel", TARGETS.get(language)):
            return self.kernel(language, code, target)
        if language in COMPILERS and re.search(r"\bmain\(", code):
            return self.program(language, self.save(f"block.{language}", code))
        if language == "c":
            return self.fragment(code)
        if language == "python":
            return self.run(sys.executable, "-Werror", self.save("block.py", code))
        assert language == "sh", f"say why this `{language}` block is not run"
        return self.shell(block.code, code)

    def follow(self, block):
        if "file" in block.notes:
            self.save(block.notes["file"], block.code)
        if "not run" not in block.notes:
            printed = self.output_of(block)
            assert block.expected in (None, printed), f"it printed:\n{printed}"


@pytest.mark.parametrize("page", [p for p in PAGES if "```" in p.read_text()], ids=name_of)
def test_a_pages_code_runs_and_prints_what_the_page_says(page, tmp_path, environment):
    reader = Reader(tmp_path, environment)
    for block in blocks_of(page.read_text()):
        try:
            reader.follow(block)
        except AssertionError as failure:
            pytest.fail(f"{name_of(page)}:{block.line}: {failure}", pytrace=False)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("```c\nint unused;\n```", "unused"),
        ("```c\ncheck(tg_sync(NULL));\n```", "TG_ERROR_INVALID_HANDLE"),
        ("```python\nprint(1)\n```\n\n```text\n2\n```", "it printed"),
        ("```sh\nmake install\n```", "say why"),
        ("```cmake\nproject(a)\n```", "say why"),
        ("<!-- not run: -->\n```sh\nmake\n```", "is not one of"),
    ],
)
def test_a_wrong_or_unexplained_block_fails(text, complaint, tmp_path, environment):
    with pytest.raises(AssertionError, match=complaint):
        Reader(tmp_path, environment).follow(*blocks_of(text))


def broken_links(page):
    for target, anchor in links_of(page):
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            yield f"link to {name_of(target)}#{anchor}"


def missing_paths(page):
    """Code spans such as `src/os` that start with a folder of the repository and name nothing."""
    folders = {path.name for path in ROOT.iterdir() if path.is_dir()} - {"build", "target"}
    for path in re.findall(r"`([\w.-]+/[\w./*-]*)[` ]", prose_of(page.read_text())):
        # A part in capitals, as in `src/backend/KIND`, is a placeholder.
        pattern = re.sub(r"/[A-Z]+(?=/|$)", "/*", path)
        if path.split("/")[0] in folders and not any(ROOT.glob(pattern)):
            yield f"path {path}"


def missing_make_targets(page):
    targets = re.findall(r"^## ([\w-]+):", (ROOT / "Makefile").read_text(), re.M)
    text = page.read_text()
    commands = re.findall(r"`[^`\n]*`", prose_of(text))
    scripts = [block.code for block in blocks_of(text) if block.language in ("sh", "console")]
    commands += re.findall(r"^[^#\n]+", "".join(scripts), re.M)
    for target in re.findall(r"(?<!\w)make (?:-s )?([a-z][\w-]*)", "\n".join(commands)):
        if target not in targets:
            yield f"make {target}"


def broken_references(page):
    return [*broken_links(page), *missing_paths(page), *missing_make_targets(page)]


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_a_pages_links_paths_and_make_targets_exist(page):
    assert broken_references(page) == []


# The changelog may name paths that are gone, and sim/README.md names paths relative to itself.
@pytest.mark.parametrize("page", ["CHANGELOG.md", "sim/README.md"])
def test_a_page_outside_the_manual_has_no_broken_link(page):
    assert list(broken_links(ROOT / page)) == []


@pytest.mark.parametrize(
    ("good", "bad"),
    [
        ("[a](page.md)", "[a](gone.md)"),
        ("[a](#a-title)", "[a](#gone)"),
        ("[a](page.md#a-title)", "[a](page.md#gone)"),
        ("`src/lib.rs`", "`src/gone.rs`"),
        ("`make test`", "`make gone`"),
        ("```sh\nmake test\n```", "```sh\nmake gone\n```"),
    ],
)
def test_a_broken_reference_is_reported(good, bad, tmp_path):
    page = tmp_path / "page.md"
    page.write_text(f"# A title\n\n{good}\n\n{bad}\n")
    [reported] = broken_references(page)
    assert "gone" in reported


def test_the_index_lists_every_page_and_the_readme_links_to_the_index():
    assert set(MANUAL) - {target for target, _ in links_of(INDEX)} == {INDEX}
    assert INDEX in {target for target, _ in links_of(ROOT / "README.md")}


def test_every_page_that_the_code_mentions_exists():
    folders = ["benches", "cli/src", "ctests", "examples_c", "include", "python", "scripts", "src"]
    files = [path for folder in [*folders, "tests"] for path in (ROOT / folder).rglob("*")]
    suffixes = {".c", ".cpp", ".h", ".hpp", ".py", ".rs", ".sh"}
    sources = [ROOT / "Makefile", *(path for path in files if path.suffix in suffixes)]
    mentions = {
        (name_of(source), page.decode())
        for source in sources
        for page in re.findall(rb"\bdocs/[\w/-]+\.md", source.read_bytes())
    }
    assert ("Makefile", "docs/reference/c-api.md") in mentions
    assert {(source, page) for source, page in mentions if not (ROOT / page).exists()} == set()


def test_code_is_found_in_every_part_of_the_manual():
    folders = {name_of(page.parent) for page in PAGES if blocks_of(page.read_text())}
    assert folders >= {".", "docs/guides", "docs/devices", "docs/reference"}


def test_the_settings_page_lists_exactly_the_settings():
    source = (ROOT / "src/settings.rs").read_text()
    defined = re.findall(r'^pub static .*Setting::new\("(\w+)"\)', source, re.M)
    rows = re.findall(r"^\| (`TGRT_[^|]*)", (ROOT / "docs/reference/settings.md").read_text(), re.M)
    assert "TGRT_THREADS" in defined
    assert sorted(re.findall(r"TGRT_\w+", "".join(rows))) == sorted(defined)


def test_the_reference_is_current_and_has_every_name_in_the_header():
    generated = subprocess.check_output([sys.executable, ROOT / "scripts/reference.py"], text=True)
    assert generated == (ROOT / "docs/reference/c-api.md").read_text(), "run `make reference`"
    code = re.sub(r"//.*", "", (ROOT / "include/tgrt.h").read_text())
    entries = re.findall(r"^(?:### |\| `(?=TG_))((?:tg|TG)_\w+)", generated, re.M)
    assert sorted(entries) == sorted(set(re.findall(r"\b(?:tg|TG)_\w+", code)))


def test_the_chart_shows_the_figures_of_the_performance_page():
    drawn = subprocess.check_output([sys.executable, ROOT / "benches/chart.py"], text=True)
    assert drawn == (ROOT / "docs/reference/performance.svg").read_text(), "see benches/chart.py"


# These errors need a machine that lacks or forbids something, so the test finds their text in
# the library's source instead of causing them.
NOT_PROVOKED = {
    "the driver was in use before this process was forked",
    "the system does not allow executable memory",
    "no CUDA compiler was found",
    "no HIP compiler was found",
}


def test_troubleshooting_quotes_real_messages(tmp_path, environment):
    reader = Reader(tmp_path, environment)
    printed = reader.program("c", ROOT / "tests/docs/mistakes.c")
    printed += reader.run("env", "PATH=/nowhere", "TGRT_CC=", "TGRT_QEMU_HEXAGON=", "./block", "1")
    source = "".join(path.read_text() for path in (ROOT / "src").rglob("*.rs"))
    cells = re.findall(r"^\| (`[^|]*)", (ROOT / "docs/guides/troubleshooting.md").read_text(), re.M)
    quoted = re.findall(r"`([^`]*)`", "".join(cells))
    assert set(quoted) > NOT_PROVOKED
    assert [q for q in quoted if q not in (source if q in NOT_PROVOKED else printed)] == []
