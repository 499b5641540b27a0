"""The packages that users may import from."""

from importlib import import_module
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def public_packages():
    """Those that declare `__all__`."""
    folders = [
        path.parent for path in (ROOT / "fedgraph").rglob("__init__.py") if "__all__" in path.read_text()
    ]
    return [import_module(".".join(folder.relative_to(ROOT).parts)) for folder in folders]
