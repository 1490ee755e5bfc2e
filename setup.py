"""Builds the trainer's kernels, with OpenMP where the compiler has it.

BITAO_OPENMP=0 builds them serial. BITAO_FLAGS holds compiler flags that override ours, as CFLAGS cannot.
"""

import os
import tempfile
from glob import glob
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, find_packages, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CompileError, LinkError

# Top-level import names would collide on PyPI, so these folders are installed inside the one package.
# src/bitao links to them for editors and linters. A checkout on Windows may lack the links.
OUTER = {f"bitao.{folder}": folder for folder in ("trainer", "compiler", "runtime")}
PACKAGES = {
    *find_packages("src"),
    *OUTER,
    *(f"{top}.{sub}" for top, folder in OUTER.items() for sub in find_packages(folder)),
}

# No fused multiply-add: a node must round the same way here as in every export.
UNIX_FLAGS = ["-O3", "-g0", "-ffp-contract=off", "-fno-trapping-math", "-fno-math-errno", "-fopenmp-simd"]
# Python builds extensions with -fwrapv, which keeps indexed loops from being vectorised.
UNIX_FLAGS.append("-fno-wrapv")


class BuildKernels(build_ext):
    def build_extension(self, extension: Extension) -> None:
        is_msvc = self.compiler.compiler_type == "msvc"
        extension.extra_compile_args = ["/O2", "/fp:precise"] if is_msvc else list(UNIX_FLAGS)
        extension.extra_compile_args += os.environ.get("BITAO_FLAGS", "").split()
        if os.environ.get("BITAO_OPENMP") != "0":
            if is_msvc:
                extension.extra_compile_args.append("/openmp")
            elif self.has_openmp():
                extension.extra_compile_args.append("-fopenmp")
                extension.extra_link_args = ["-fopenmp"]
        super().build_extension(extension)

    def has_openmp(self) -> bool:
        with tempfile.TemporaryDirectory() as folder:
            source = Path(folder, "probe.c")
            source.write_text("#include <omp.h>\nint main(void) { return omp_get_max_threads() < 1; }\n")
            try:
                objects = self.compiler.compile([str(source)], folder, extra_postargs=["-fopenmp"])
                self.compiler.link_executable(objects, "probe", folder, extra_postargs=["-fopenmp"])
            except (CompileError, LinkError):
                return False
        return True


kernels = Extension(
    "bitao.trainer.search._kernels",
    ["trainer/search/_kernels.pyx"],
    include_dirs=["trainer/search"],
    depends=sorted(glob("trainer/search/kernels/*")),
)
setup(
    package_dir={"bitao": "src/bitao", **OUTER},
    packages=sorted(PACKAGES),
    ext_modules=cythonize([kernels], build_dir="build/cython"),
    cmdclass={"build_ext": BuildKernels},
)
