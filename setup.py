"""Ships `csrc` and `configs` inside the package, and the kernels too if `FEDGRAPH_AOT` names any."""

import os
import shutil
import sys
from pathlib import Path

from setuptools import Distribution, find_namespace_packages, setup
from setuptools.command.build_py import build_py
from setuptools.errors import SetupError

BUNDLED = ("csrc", "configs")
AOT_TARGETS = os.environ.get("FEDGRAPH_AOT", "")


class KernelDistribution(Distribution):
    """A wheel that holds kernels is tagged for one Python and one platform."""

    def has_ext_modules(self) -> bool:
        return bool(AOT_TARGETS)


class BuildWithKernels(build_py):
    def run(self) -> None:
        # The loader compiles every source that it finds, so nothing may remain of an earlier build.
        package = Path(self.build_lib) / "fedgraph"
        shutil.rmtree(package, ignore_errors=True)
        super().run()
        if not AOT_TARGETS:
            return
        if self.editable_mode:
            raise SetupError("FEDGRAPH_AOT needs an ordinary install or a wheel, not an editable one.")
        sys.path.insert(0, str(Path(__file__).resolve().parent))
        try:
            from fedgraph.errors import InputError
            from fedgraph.ops.build.ahead_of_time import build_ahead
            from fedgraph.ops.build.loader import PREBUILT, BuildError
        except ModuleNotFoundError as error:
            raise SetupError(
                f"FEDGRAPH_AOT builds against the installed torch, but there is no module '{error.name}'. "
                "Install the dependencies first, and pass --no-build-isolation to pip."
            ) from error
        try:
            build_ahead(AOT_TARGETS, package / PREBUILT.name)
        except (BuildError, InputError) as error:
            raise SetupError(f"{error}\n{error.__cause__ or ''}") from error


setup(
    packages=find_namespace_packages(include=["fedgraph", "fedgraph.*"], exclude=["*.__pycache__"])
    + [f"fedgraph.{folder}" for folder in BUNDLED],
    package_dir={f"fedgraph.{folder}": folder for folder in BUNDLED},
    package_data={
        "": ["py.typed", "*.yaml", "*.jinja", "*.css"],
        **{f"fedgraph.{folder}": ["**/*"] for folder in BUNDLED},
    },
    distclass=KernelDistribution,
    cmdclass={"build_py": BuildWithKernels},
)
