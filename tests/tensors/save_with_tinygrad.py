"""Saves each of tinygrad's types to a path, with the metadata that is pickled on standard input.

Standard output gets a pickle of each tensor's type, shape and bytes.
"""

import math
import pickle
import random
import sys

from tinygrad import Tensor
from tinygrad.nn.state import safe_dtypes, safe_save

random.seed(0)
tensors, written = {}, {}
for name, dtype in safe_dtypes.items():
    for shape in [[3, 1], []]:
        size = math.prod(shape) * dtype.itemsize
        data = bytes(random.randrange(2 if name == "BOOL" else 120) for _ in range(size))
        tensors[f"{name}.é{shape}"] = Tensor(data, dtype=dtype).reshape(shape)
        written[f"{name}.é{shape}"] = (name, shape, data)
safe_save(tensors, sys.argv[1], pickle.load(sys.stdin.buffer))
pickle.dump(written, sys.stdout.buffer)
