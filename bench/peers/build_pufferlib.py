"""Builds PufferLib's trainer and two of its environments into the virtual environment that runs this.

Its own build downloads raylib and Box2D from outside the package index. These environments use raylib only to draw, and
the source release has its header, so they are compiled with the drawing calls left unresolved.
"""

import os
import shutil
import subprocess
import sys
import sysconfig
import tarfile
import tempfile
from importlib.metadata import version
from pathlib import Path

from machine import cpu_name

VERSION = "3.0.0"
SOURCE = Path(sys.prefix) / f"pufferlib-{VERSION}"
ENVIRONMENTS = ("cartpole", "rware")
FLAGS = ["-O3", "-march=native", "-fno-semantic-interposition"]  # its own build has -O2


def fetch() -> None:
    shutil.rmtree(SOURCE, ignore_errors=True)
    with tempfile.TemporaryDirectory() as folder:
        options = "--quiet", "--no-deps", "--no-build-isolation", "--dest", folder
        # pip runs its setup.py, which these switches keep from downloading anything. With NO_OCEAN, that script reads a
        # variable that it has not set.
        Path(folder, "sitecustomize.py").write_text("import builtins\nbuiltins.c_extension_paths = []\n")
        switches = {"NO_OCEAN": "1", "NO_TRAIN": "1", "PYTHONPATH": folder}
        command = sys.executable, "-m", "pip", "download", *options, f"pufferlib=={VERSION}"
        subprocess.run(command, env=os.environ | switches, check=True)
        with tarfile.open(Path(folder, f"{SOURCE.name}.tar.gz")) as archive:
            archive.extraction_filter = getattr(tarfile, "data_filter", None)  # absent before Python 3.11.4
            archive.extractall(SOURCE.parent)


def compile_extensions() -> None:
    import numpy as np
    from setuptools import Extension, setup
    from torch.utils.cpp_extension import BuildExtension, CppExtension

    def build(extensions: list[object], **commands: object) -> None:
        setup(packages=[], ext_modules=extensions, cmdclass=commands, script_args=["build_ext", f"-b{SOURCE}"])

    headers = [np.get_include(), str(SOURCE / "raylib-5.5_linux_amd64/include")]
    bindings = [
        Extension(
            f"pufferlib.ocean.{name}.binding",
            [str(SOURCE / f"pufferlib/ocean/{name}/binding.c")],
            include_dirs=headers,
            extra_compile_args=[*FLAGS, "-Wno-implicit-function-declaration"],
            extra_link_args=["-Wl,-z,lazy"],
        )
        for name in ENVIRONMENTS
    ]
    advantages = str(SOURCE / "pufferlib/extensions/pufferlib.cpp")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        build(bindings)
        build(
            [CppExtension("pufferlib._C", [advantages], extra_compile_args=[*FLAGS, "-g0"])], build_ext=BuildExtension
        )


def main() -> None:
    if sys.prefix == sys.base_prefix:
        sys.exit("build_pufferlib.py must run in a virtual environment; compare.py makes one and runs it there")
    stamp = SOURCE / "built-with"
    inputs = "\n".join([cpu_name(), version("numpy"), version("torch"), Path(__file__).read_text()])
    if stamp.exists() and stamp.read_text() == inputs:
        return
    fetch()
    compile_extensions()
    Path(sysconfig.get_path("purelib"), "pufferlib.pth").write_text(f"{SOURCE}\n")
    stamp.write_text(inputs)


if __name__ == "__main__":
    main()
