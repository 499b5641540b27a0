"""What all figures share: colours, labels, panels and saving."""

import base64
import io
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from fedgraph.console import log
from fedgraph.files import replacing

# Okabe and Ito's colours, which stay apart under the common forms of colour blindness.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#F0E442")
MARKERS = ("o", "s", "^", "D", "v", "P", "X", "*")
LINE_STYLES = ("-", "--", "-.")
GREY = "#999999"
WIDTH = 9.0

_LABEL_LENGTH = 28
_ROW_LABEL_LENGTH = 64
_MISSING_GLYPH = "Glyph .* missing"
_SETTINGS: dict[Any, Any] = {
    "text.parse_math": False,  # a client called "$a$" stays text
    "svg.fonttype": "none",
    "svg.hashsalt": "fedgraph",
    "pdf.fonttype": 42,  # TrueType, since many publishers refuse Type 3 fonts
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "legend.frameon": False,
    "figure.constrained_layout.use": True,
}


@dataclass(frozen=True)
class Picture:
    """A finished figure. `name` is the stem of its files."""

    name: str
    title: str
    caption: str
    svg: bytes
    pdf: bytes | None = None

    @classmethod
    def of(cls, figure: Figure, name: str, title: str, caption: str, pdf: bool = False) -> "Picture":
        buffer = io.BytesIO()
        figure.savefig(buffer, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
        return cls(name, title, caption, buffer.getvalue(), _as_pdf(figure, name) if pdf else None)

    def save(self, folder: Path) -> None:
        for extension, content in {"svg": self.svg, "pdf": self.pdf}.items():
            if content is not None:
                with replacing(folder / f"{self.name}.{extension}") as partial:
                    partial.write_bytes(content)

    @property
    def data_url(self) -> str:
        return f"data:image/svg+xml;base64,{base64.b64encode(self.svg).decode()}"


def _as_pdf(figure: Figure, name: str) -> bytes:
    buffer = io.BytesIO()
    with warnings.catch_warnings(record=True) as caught:
        warnings.filterwarnings("always", _MISSING_GLYPH)
        figure.savefig(buffer, format="pdf", metadata={"CreationDate": None})
    if any(re.match(_MISSING_GLYPH, str(warning.message)) for warning in caught):
        log.warning("The font of %s.pdf lacks characters of a name. Use %s.svg, which has them.", name, name)
    return buffer.getvalue()


@contextmanager
def drawing() -> Iterator[None]:
    """Draw with our settings, whatever the user's matplotlibrc says."""
    with mpl.rc_context(), warnings.catch_warnings():
        mpl.rcdefaults()
        mpl.rcParams.update(_SETTINGS)
        # The viewer's fonts draw an SVG's text, so a glyph that matplotlib lacks does not matter.
        warnings.filterwarnings("ignore", f"{_MISSING_GLYPH}|Matplotlib currently does not support")
        yield


def panels(count: int, height: float, columns: int | None = None) -> tuple[Figure, list[Axes]]:
    """A page-wide figure of `count` panels, each `height` inches tall."""
    columns = columns or count
    rows = -(count // -columns)
    figure = Figure(figsize=(WIDTH, height * rows))
    return figure, [figure.add_subplot(rows, columns, at + 1) for at in range(count)]


def label(text: str, length: int = _LABEL_LENGTH) -> str:
    """A user's name for something, on one line and short enough for an axis."""
    line = "".join(character if character.isprintable() else " " for character in text)
    half = length // 2
    return line if len(line) <= length else f"{line[:half]}…{line[-half:]}"


def round_axis(axes: Axes) -> None:
    axes.set_xlabel("Round")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))


def name_rows(axes: Axes, names: Sequence[str]) -> None:
    """Label rows from the top down."""
    labels = [label(name, _ROW_LABEL_LENGTH) for name in names]
    axes.set_yticks(range(len(names)), labels, fontsize=9 if len(names) <= 30 else 7)
    axes.set_ylim(len(names) - 0.5, -0.5)


def rows_height(count: int) -> float:
    """Inches that leave every one of `count` rows a readable label."""
    return 1.2 + count * (0.25 if count <= 30 else 0.12)
