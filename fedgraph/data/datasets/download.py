"""Fetching the data sets whose terms allow it. Only `fedgraph data download` does so."""

from dataclasses import dataclass
from pathlib import Path

from rich.progress import Progress

from fedgraph.console import progress_bar
from fedgraph.errors import InputError, RunError
from fedgraph.paths import cache_dir


@dataclass(frozen=True)
class Download:
    url: str
    sha256: str
    file_name: str
    credit: str

    @property
    def default_path(self) -> Path:
        """Where a run looks for it when it is given no `--data`."""
        return cache_dir("downloads") / self.file_name


DOWNLOADS = {
    "irds": Download(
        url="https://zenodo.org/records/4610859/files/SkeletonData.zip?download=1",
        sha256="a5fa88829f8538d415e0f0a24d5cdf473a006e23cba5d845ed0f0176cb6c8106",
        file_name="SkeletonData.zip",
        credit="IntelliRehabDS: Miron, Sadawi, Ismail, Hussain and Grosan, Data 6(5):46, 2021. CC BY 4.0.",
    )
}


class _Megabytes:
    """Our progress bar, behind the interface that pooch drives."""

    def __init__(self, progress: Progress, description: str) -> None:
        self.total = 0
        self._received = 0
        self._progress = progress
        self._task = progress.add_task(description, total=None)

    def update(self, count: int) -> None:
        self._received += count
        total = -(-self.total // 10**6) or None
        done = -(-self._received // 10**6)
        self._progress.update(self._task, completed=min(done, total or done), total=total)

    def reset(self) -> None:
        """pooch resets its bar to fill it in one step. Ours is full already."""

    def close(self) -> None:
        self._progress.refresh()


def download(source: Download, folder: Path | None = None) -> Path:
    """Fetch and verify a file, unless it is there already. A failure leaves nothing behind."""
    import pooch
    import requests

    target = folder.expanduser().absolute() / source.file_name if folder else source.default_path
    pooch.get_logger().setLevel("WARNING")
    try:
        if target.exists():
            if pooch.file_hash(str(target)) == source.sha256:
                return target
            if folder:
                raise InputError(f"{target} exists and is another file. Move it, or choose another --out.")
        with progress_bar() as progress:
            bar = _Megabytes(progress, f"Downloading {source.file_name} (MB)")
            downloader = pooch.HTTPDownloader(progressbar=bar, chunk_size=2**16, timeout=60)
            pooch.retrieve(source.url, source.sha256, target.name, target.parent, downloader=downloader)
    except requests.RequestException as error:
        answer = error.response
        cause = type(error).__name__ if answer is None else f"HTTP {answer.status_code}"
        raise RunError(
            f"Could not download {source.url} ({cause}). "
            "Try again, or fetch it another way and pass it with --data."
        ) from error
    except OSError as error:
        raise InputError(
            f"Cannot write {target}: {error.strerror or error}. Choose another --out."
        ) from error
    except InputError:
        raise
    except ValueError as error:
        raise RunError(
            f"The file from {source.url} does not have the expected SHA-256 checksum, so it was deleted. "
            "Try again; if it fails again, the file on the server has changed."
        ) from error
    return target
