"""Fetching the data sets whose terms allow it. Only `fedgraph data download` does so."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fedgraph.console import log, progress_bar
from fedgraph.errors import InputError, RunError
from fedgraph.paths import cache_dir
from fedgraph.version import __version__

_RETRIES = 5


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


def _fetch(url: str, output_file: str, _pooch: object) -> None:
    """Write `url` to a file under a progress bar. A busy server is asked again, as late as it says."""
    import requests
    from requests.adapters import HTTPAdapter, Retry

    class AnnouncedRetry(Retry):
        def sleep(self, response: Any = None) -> None:
            log.info("The server is busy. Waiting, to try again.")
            super().sleep(response)

    retry = AnnouncedRetry(
        _RETRIES, connect=0, read=0, status_forcelist=(429, 503), backoff_factor=2, raise_on_status=False
    )
    with requests.Session() as session:
        for scheme in ("http://", "https://"):
            session.mount(scheme, HTTPAdapter(max_retries=retry))
        # Zenodo limits the user agents of generic libraries more strictly.
        headers = {"User-Agent": f"fedgraph/{__version__}"}
        response = session.get(url, headers=headers, stream=True, timeout=60)
        response.raise_for_status()
        megabytes = -(-int(response.headers.get("Content-Length", 0)) // 10**6)
        with Path(output_file).open("wb") as file, progress_bar() as progress:
            chunks = response.iter_content(10**6)
            file.writelines(progress.track(chunks, megabytes or None, description="Downloading (MB)"))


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
        pooch.retrieve(source.url, source.sha256, target.name, target.parent, downloader=_fetch)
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
