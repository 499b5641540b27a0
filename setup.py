"""Ships `csrc` and `configs` inside the package."""

from setuptools import find_namespace_packages, setup

BUNDLED = ("csrc", "configs")

setup(
    packages=find_namespace_packages(include=["fedgraph", "fedgraph.*"], exclude=["*.__pycache__"])
    + [f"fedgraph.{folder}" for folder in BUNDLED],
    package_dir={f"fedgraph.{folder}": folder for folder in BUNDLED},
    package_data={
        "": ["py.typed", "*.yaml", "*.jinja", "*.css"],
        **{f"fedgraph.{folder}": ["**/*"] for folder in BUNDLED},
    },
)
