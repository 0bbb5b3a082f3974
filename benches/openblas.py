"""Times NumPy's matrix product, which is OpenBLAS's.

openblas.py SIDE        prints the best time of ten products in ns, as `make demo` does
openblas.py describe    prints OpenBLAS's version and threads, and computes for a while
"""

import sys
import timeit

import numpy as np
from threadpoolctl import threadpool_info


def best_time(side: int, runs: int) -> float:
    a, b, c = np.random.default_rng(0).integers(-8, 9, (3, side, side)).astype("f4")
    best = min(timeit.repeat(lambda: np.matmul(a, b, out=c), number=1, repeat=runs))
    if not np.array_equal(c[-1], (a[-1, :, None] * b).sum(0)):
        raise SystemExit("OpenBLAS's product is wrong")
    return best * 1e9


if __name__ == "__main__":
    if sys.argv[1] == "describe":
        (library,) = [info for info in threadpool_info() if info["internal_api"] == "openblas"]
        print(library["version"], library["num_threads"])
        best_time(1024, 20)
    else:
        print("product", best_time(int(sys.argv[1]), 10))
