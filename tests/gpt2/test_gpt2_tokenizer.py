"""The example's tokenizer against the `tokenizers` package."""

import random
import unicodedata

import pytest
from gpt2_models import END_OF_TEXT, byte_spellings, read_tokenizer, write_tokenizer

TEXTS = [
    "",
    " ",
    "Hello, world!",
    "I'm sure they'll say it's Bob's; we'd've DON'T 'tis ''s 's ’s '",
    "  leading,   inner \t mixed \n\n and trailing  ",
    "line\r\nbreaks\n\n\n paragraphs\n",
    "3.14159 1,000,000 x2 ²³ ½ Ⅷ ٣٤٥ １２３",
    "naïve café Straße İstanbul e\u0301 Ελληνικά кириллица עברית العربية हिन्दी ไทย",
    "你好，世界。日本語のテキスト 한국어",
    "😀 👩‍👩‍👧‍👦 🇯🇵 ❤️ 𝔘𝔫𝔦",
    "a\u00a0b\u2003 c\u3000\u3000d\u200b e\x85f\x1c g\ufeff",
    f"one{END_OF_TEXT}two  {END_OF_TEXT} {END_OF_TEXT}{END_OF_TEXT}'s <|endoftext| <|",
    "## heading ### #version --tokens",
    "a" * 1001 + "=" * 333,
]


@pytest.fixture(scope="module")
def peer(real_model):
    return read_tokenizer(real_model)


@pytest.mark.parametrize("text", TEXTS, ids=range(len(TEXTS)))
def test_matches_the_real_tokenizer(gpt2, real_model, peer, text):
    assert gpt2.tokenize(real_model, text) == peer.encode(text).ids


@pytest.mark.parametrize("seed", range(5))
def test_matches_on_shuffled_fragments(gpt2, real_model, peer, seed):
    pick = random.Random(seed)
    source = "".join(TEXTS[:-1])
    starts = (pick.randrange(len(source)) for _ in range(8000))
    text = "".join(source[start : start + pick.randint(1, 6)] for start in starts)
    assert gpt2.tokenize(real_model, text) == peer.encode(text).ids


@pytest.mark.parametrize("locale", ["C", "C.UTF-8", "tr_TR.ISO-8859-9"])
def test_ignores_the_locale(gpt2, real_model, peer, locale):
    text = " ".join(TEXTS)
    assert gpt2.tokenize(real_model, text, env={"LC_ALL": locale}) == peer.encode(text).ids


def test_classifies_every_character_alike(gpt2, tmp_path):
    # A letter, a digit and a symbol merge with any byte, so the ids show whether the next character
    # joined their word. The lead bytes of UTF-8 cover all that is not ASCII.
    spellings = byte_spellings()
    followers = spellings[:0x80] + spellings[0xC2:0xF5]
    write_tokenizer(tmp_path, [f"{probe} {byte}" for probe in "a1!" for byte in followers])
    peer = read_tokenizer(tmp_path)
    # Assigned characters only, so that a newer Unicode in the package does not fail the test.
    codes = [c for c in range(1, 0x323B0) if unicodedata.category(chr(c)) not in ("Cs", "Cn")]
    for start in range(0, len(codes), 6000):
        characters = map(chr, codes[start : start + 6000])
        text = "".join(f"a{c}\n1{c}\n!{c}\n" for c in characters)
        assert gpt2.tokenize(tmp_path, text) == peer.encode(text).ids, hex(codes[start])
