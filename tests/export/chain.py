"""Exports a model with weights, state and enough kernels for tinygrad's workers to render them."""

import sys

from tinygrad import Tensor

from tgrt.tinygrad import export

weights = [Tensor([float(index)] * 2) for index in range(16)]
total = Tensor([1.0, 2.0])


def step(x):
    for index, weight in enumerate(weights):
        x = (x * weight + index).contiguous()
    return total.assign(total + x)


export(step, sys.argv[1], x=Tensor.empty(2))
