"""GPT-2 with a KV cache, in plain tinygrad."""

import json
from pathlib import Path

from tinygrad import Device, Tensor, UOp
from tinygrad.nn.state import safe_load

# The prompt is processed in chunks of this size, because tinygrad tiles only fixed-length axes.
CHUNK = 16

Checkpoint = dict[str, Tensor]


def load(stored: Checkpoint, name: str) -> Tensor:
    return stored[name].to(Device.DEFAULT).realize()


class Matrix:
    """A weight matrix, laid out so that tinygrad's untuned CPU kernels are fast.

    It is stored in panels of four columns, which are read sequentially as vectors. The two halves
    of the rows are summed separately, because tinygrad vectorises only a result of 1,024 values or
    more. The columns are padded, because tinygrad splits an axis among threads only if it divides
    evenly, and a vocabulary of 50,257 does not.
    """

    def __init__(self, matrix: Tensor) -> None:
        rows, self.columns = matrix.shape
        padded = matrix.pad((0, -self.columns % 128))
        self.panels = padded.reshape(2, rows // 2, -1, 4).transpose(1, 2).contiguous().realize()

    def __call__(self, x: Tensor) -> Tensor:
        halves = x.contiguous().reshape(x.shape[0], 2, 1, -1).permute(1, 2, 0, 3)
        product = (halves @ self.panels).contiguous().sum(0)
        return product.transpose(0, 1).flatten(1)[:, : self.columns]

    def column(self, indices: Tensor) -> Tensor:
        return self.panels.permute(1, 3, 0, 2).flatten(2).flatten(0, 1)[indices]


class Linear:
    def __init__(self, stored: Checkpoint, name: str) -> None:
        self.weight = Matrix(load(stored, f"{name}.weight"))
        self.bias = load(stored, f"{name}.bias")

    def __call__(self, x: Tensor) -> Tensor:
        return self.weight(x) + self.bias


class Norm:
    def __init__(self, stored: Checkpoint, name: str) -> None:
        self.weight, self.bias = load(stored, f"{name}.weight"), load(stored, f"{name}.bias")

    def __call__(self, x: Tensor) -> Tensor:
        return x.layernorm() * self.weight + self.bias


class Block:
    def __init__(self, stored: Checkpoint, name: str, heads: int) -> None:
        self.ln_1, self.ln_2 = Norm(stored, f"{name}.ln_1"), Norm(stored, f"{name}.ln_2")
        self.qkv = Linear(stored, f"{name}.attn.c_attn")
        self.mix = Linear(stored, f"{name}.attn.c_proj")
        self.up = Linear(stored, f"{name}.mlp.c_fc")
        self.down = Linear(stored, f"{name}.mlp.c_proj")
        context, width = stored["wpe.weight"].shape
        self.cache = Tensor.zeros(2, heads, context, width // heads).contiguous().realize()

    def __call__(self, x: Tensor, start: UOp) -> Tensor:
        x = x + self.attend(self.ln_1(x), start)
        return (x + self.down(self.up(self.ln_2(x)).gelu())).realize()

    def attend(self, x: Tensor, start: UOp) -> Tensor:
        count, heads = x.shape[0], self.cache.shape[1]
        end = start + count
        qkv = self.qkv(x).contiguous().reshape(count, 3, heads, -1).permute(1, 2, 0, 3)
        self.cache[:, :, start:end].assign(qkv[1:]).realize()
        keys, values = self.cache[0, :, :end], self.cache[1, :, :end]
        mask = Tensor.full((count, end), -float("inf")).triu(start + 1) if count > 1 else None
        mixed = qkv[0].scaled_dot_product_attention(keys, values, mask)
        return self.mix(mixed.transpose(0, 1).flatten(1))


class GPT2:
    def __init__(self, folder: Path) -> None:
        config = json.loads((folder / "config.json").read_bytes())
        stored = safe_load(folder / "model.safetensors")
        self.words = Matrix(load(stored, "wte.weight").T)
        self.positions = load(stored, "wpe.weight")
        self.blocks = [Block(stored, f"h.{i}", config["n_head"]) for i in range(config["n_layer"])]
        self.ln_f = Norm(stored, "ln_f")
        self.context: int = self.positions.shape[0]

    def prefill(self, tokens: Tensor, start: UOp, last: UOp) -> dict[str, Tensor]:
        """Reads a chunk of a prompt, and predicts what follows `tokens[last]`."""
        return self.predict(self.read(tokens, start)[last : last + 1])

    def decode(self, token: Tensor, position: UOp) -> dict[str, Tensor]:
        """Reads one token, and predicts the next."""
        return self.predict(self.read(token, position))

    def read(self, tokens: Tensor, start: UOp) -> Tensor:
        x = (self.words.column(tokens) + self.positions[start : start + tokens.shape[0]]).realize()
        for block in self.blocks:
            x = block(x, start)
        return x

    def predict(self, x: Tensor) -> dict[str, Tensor]:
        logits = self.words(self.ln_f(x))[0].contiguous()
        return {"logits": logits, "next": logits.argmax()}
