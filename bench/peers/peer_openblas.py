"""peer_openblas.py: the flops of a large single-precision matrix product, in the OpenBLAS that NumPy bundles."""

import os
import sys
from pathlib import Path

from worker import serve

SIZE = 2048


def main() -> None:
    # OpenBLAS takes its AVX2 kernels on a model that it does not know, at half the rate.
    if "avx512bw" in Path("/proc/cpuinfo").read_text().split():
        os.environ.setdefault("OPENBLAS_CORETYPE", "SkylakeX")
    import numpy as np

    blas = np.show_config(mode="dicts")["Build Dependencies"]["blas"]
    if "openblas" not in blas["name"]:
        sys.exit(f"NumPy uses {blas['name']}, not OpenBLAS")
    left, right, product = np.random.default_rng(0).random((3, SIZE, SIZE), dtype=np.float32)

    def multiply() -> int:
        np.matmul(left, right, out=product)
        return 2 * SIZE**3

    serve(f"OpenBLAS {'.'.join(blas['version'].split('.')[:3])}", multiply)


if __name__ == "__main__":
    main()
