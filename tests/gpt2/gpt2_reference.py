"""GPT-2 in NumPy, written from the model's definition and sharing nothing with the example.

It works in float64 and has no KV cache: every step runs the whole sequence again.
"""

import json
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file


class Reference:
    def __init__(self, folder: Path):
        stored = load_file(str(folder / "model.safetensors"))
        self.tensors = {name.removeprefix("transformer."): value for name, value in stored.items()}
        self.tensors.setdefault("lm_head.weight", self.tensors.get("wte.weight"))
        self.tensors.setdefault("wte.weight", self.tensors["lm_head.weight"])
        self.config = json.loads((folder / "config.json").read_text(encoding="utf-8"))

    def norm(self, x, name):
        spread = np.sqrt(x.var(-1, keepdims=True) + self.config["layer_norm_epsilon"])
        x = (x - x.mean(-1, keepdims=True)) / spread
        return x * self.tensors[f"{name}.weight"] + self.tensors[f"{name}.bias"]

    def linear(self, x, name):
        return x @ self.tensors[f"{name}.weight"] + self.tensors[f"{name}.bias"]

    def attention(self, x, name):
        length, width = x.shape
        qkv = self.linear(x, f"{name}.c_attn").reshape(length, 3, self.config["n_head"], -1)
        queries, keys, values = qkv.transpose(1, 2, 0, 3)
        scores = queries @ keys.transpose(0, 2, 1) / np.sqrt(keys.shape[-1])
        scores = np.where(np.tri(length, dtype=bool), scores, -np.inf)
        weights = np.exp(scores - scores.max(-1, keepdims=True))
        mixed = weights / weights.sum(-1, keepdims=True) @ values
        return self.linear(mixed.transpose(1, 0, 2).reshape(length, width), f"{name}.c_proj")

    def mlp(self, x, name):
        x = self.linear(x, f"{name}.c_fc")
        x = 0.5 * x * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x * x * x)))
        return self.linear(x, f"{name}.c_proj")

    def choices(self, ids: list[int], count: int) -> list[int]:
        """The most likely token after each of the last `count` positions."""
        x = self.tensors["wte.weight"][ids].astype(np.float64)
        x += self.tensors["wpe.weight"][: len(ids)]
        for layer in range(self.config["n_layer"]):
            x += self.attention(self.norm(x, f"h.{layer}.ln_1"), f"h.{layer}.attn")
            x += self.mlp(self.norm(x, f"h.{layer}.ln_2"), f"h.{layer}.mlp")
        logits = self.norm(x[-count:], "ln_f") @ self.tensors["lm_head.weight"].T
        return logits.argmax(-1).tolist()

    def generate(self, prompt: list[int], count: int) -> list[int]:
        ids = list(prompt)
        for _ in range(count):
            ids += self.choices(ids, 1)
        return ids[len(prompt) :]
