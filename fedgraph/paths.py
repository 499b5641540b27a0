"""Where the package keeps its cache and its bundled files."""

import os
from pathlib import Path


def cache_dir(purpose: str) -> Path:
    """The cache folder for one purpose. It may not exist yet. `FEDGRAPH_CACHE` moves the whole cache."""
    root: str | Path | None = os.environ.get("FEDGRAPH_CACHE")
    if not root:
        # Imported here, so that the kernels run where only torch and PyG are installed.
        from platformdirs import user_cache_path

        root = user_cache_path("fedgraph")
    return Path(root).expanduser().absolute() / purpose


def bundled_dir(name: str) -> Path:
    """`csrc` or `configs`: inside the package once installed, beside it in a checkout."""
    package = Path(__file__).resolve().parent
    return package / name if (package / name).is_dir() else package.parent / name
