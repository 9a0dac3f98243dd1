"""peer_openblas.py: the flops of a large single-precision matrix product, in the OpenBLAS that NumPy bundles."""

import os
import sys

from threadpoolctl import ThreadpoolController
from worker import serve

SIZE = 2048


def main() -> None:
    # These can hold it to the kernels of an older processor, at half the rate.
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        os.environ.pop(name, None)
    import numpy as np

    blas = ThreadpoolController().select(internal_api="openblas").info()
    if not blas:
        sys.exit("NumPy does not use OpenBLAS")
    left, right, product = np.random.default_rng(0).random((3, SIZE, SIZE), dtype=np.float32)

    def multiply() -> int:
        np.matmul(left, right, out=product)
        return 2 * SIZE**3

    serve(f"OpenBLAS {'.'.join(blas[0]['version'].split('.')[:3])} for {blas[0]['architecture']}", multiply)


if __name__ == "__main__":
    main()
