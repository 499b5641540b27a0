"""`fedgraph doctor`."""

import json
from collections.abc import Iterator
from typing import Any

from fedgraph.cli.options import Json
from fedgraph.console import stdout
from fedgraph.errors import RunError


def command(as_json: Json = False) -> None:
    """Report the tools and kernels, and check the kernels against the reference."""
    from fedgraph.doctor import diagnose

    report = diagnose()
    if as_json:
        print(json.dumps(report, indent=2))
    else:
        for label, text in _rows(report):
            stdout.print(f"{label:<13}{text}")
    if not report["healthy"]:
        raise RunError(
            "A kernel disagrees with the reference. Use --backend reference, and report this output."
        )


def _rows(report: dict[str, Any]) -> Iterator[tuple[str, str]]:
    yield "Versions", ", ".join(f"{name} {number}" for name, number in report["versions"].items())
    yield "Processor", f"{report['platform']}, {report['instruction_set']}, threads: {report['threads']}"
    yield "GPUs", ", ".join(report["gpus"]) or "none"
    for name, tool in report["tools"].items():
        yield name.replace("compiler", "Compiler"), tool["problem"] or f"{tool['path']}: {tool['version']}"
    yield "Cache", report["cache"]
    for kind, kernel in report["kernels"].items():
        yield f"{kind.upper()} backend", ": ".join(filter(None, [kernel["backend"], kernel["reason"]]))
        if kernel["library"]:
            yield "  prebuilt" if kernel["prebuilt"] else "  library", kernel["library"]
        for check in kernel["checks"]:
            found = "not a number" if check["error"] is None else f"error {check['error']:.1e}"
            detail = check["failure"] or f"{found}, tolerance {check['tolerance']:.0e}"
            yield f"  {check['dtype']}", f"{'ok' if check['passed'] else 'WRONG'} ({detail})"
