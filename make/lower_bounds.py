"""Prints pip constraints that hold each dependency in pyproject.toml at its lower bound."""

import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def main() -> None:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    for requirement in project["dependencies"]:
        name, bound = requirement.split(",")[0].split(">=")
        print(f"{name}=={bound}")


if __name__ == "__main__":
    main()
