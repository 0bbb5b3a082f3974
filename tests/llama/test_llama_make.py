"""`make llama` and `make ggml-backend`, as a user types them."""

import pytest
from llama_programs import LLAMA_CPP, ROOT, program, run

AWKWARD = """a b 'c' "d" $(error expanded) `false`; #e"""


def make(*words, **options):
    # Other tests are using the library, so it is not built again.
    return run(
        "make", "-C", ROOT, "--old-file=build/lib/libtgrt.so", *words, device=None, **options
    )


def test_a_folder_that_is_not_llama_cpp_is_refused_and_named_as_typed(tmp_path):
    done = make("ggml-backend", f"LLAMA_CPP={tmp_path / AWKWARD}", check=False)
    assert done.returncode != 0
    assert f"{tmp_path / AWKWARD} is not a llama.cpp source tree" in done.stderr


@pytest.mark.long
def test_the_backend_builds_against_a_tree_with_any_name(tmp_path):
    program("libllama.so")
    tree = tmp_path / AWKWARD
    tree.mkdir()
    (tree / "ggml").symlink_to(LLAMA_CPP / "source/ggml")
    make("ggml-backend", f"LLAMA_CPP={tree}", f"OUT={tmp_path}", f"LIB={tmp_path}/backend.so")
    assert (tmp_path / "backend.so").exists()


@pytest.mark.long
def test_smollm2_answers_the_prompt():
    prompt = f"What is the capital of France? {AWKWARD}"
    _, shown, answer = make("llama", f"PROMPT={prompt}").stdout.partition(f"> {prompt}\n")
    assert shown
    assert "Paris" in answer
