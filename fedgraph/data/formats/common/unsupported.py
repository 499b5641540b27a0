"""The errors for files in no supported format. Each says what was found."""

from collections.abc import Sequence

from fedgraph.data.files.tree import File
from fedgraph.data.formats.common.source import Source, describe, suffix_of
from fedgraph.errors import InputError

VIDEO_SUFFIXES = (".mp4", ".mov", ".m4v", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".mts", ".wmv")

_AS_ARRAY = "save the joints as a .npy of (frames, joints, 3)"
_AS_CSV = "is a workbook. Save its sheet as 'CSV UTF-8'."
_KNOWN = {
    "hmr4d_results.pt": "is GVHMR output, which holds SMPL-X parameters and no joints. Compute the joints "
    f"with the body model, which is licensed separately, and {_AS_ARRAY}.",
    **dict.fromkeys(VIDEO_SUFFIXES, "is video. Turn it into skeletons first, with `fedgraph data extract`."),
    **dict.fromkeys((".xlsx", ".xls", ".ods"), _AS_CSV),
    **dict.fromkeys((".pt", ".pth"), f"is a PyTorch file. Load it with torch.load, and {_AS_ARRAY}."),
    ".h5": f"is an HDF5 file. Use DeepLabCut's `save_as_csv=True`, or {_AS_ARRAY}.",
    ".c3d": "is a C3D file. Export its markers as TRC.",
    ".bvh": f"is a BVH file, which holds rotations. Compute the positions, and {_AS_ARRAY}.",
    ".mat": f"is a MATLAB file. Load it with scipy.io.loadmat, and {_AS_ARRAY}.",
}


def unknown_files(files: Sequence[File], name: str, formats: Sequence[str]) -> InputError:
    """For files of which none has the suffix of a supported format."""
    for ending, message in _KNOWN.items():
        if any(file.name.lower().endswith(ending) for file in files):
            return InputError(f"{name} {message}")
    suffixes = " and ".join(sorted({suffix_of(file) for file in files})[:3])
    return InputError(f"{name} is in no format that can be read ({suffixes}). {_remedy(formats)}")


def unknown_content(source: Source, formats: Sequence[str]) -> InputError:
    """For files that were opened, and that no format recognised."""
    name = source.name
    if source.suffix == ".json" or source.json is not None:
        found = f"is JSON that holds {describe(source.json)}"
    elif not source.is_one_file:
        return several_recordings(source.files, name)
    elif source.data is not None or source.suffix.startswith((".p", ".n")):
        found = f"holds {describe(source.data)}"
    elif not source.text.strip():
        return InputError(f"{name} is empty. Export it again.")
    else:
        return InputError(
            f"{name} has neither a header with each joint's x and y, nor lines of numbers. It starts with "
            f"{source.text.lstrip().partition(chr(10))[0][:60]!r}. "
            "Write one frame a line, with x, y and z for each joint."
        )
    return InputError(f"{name} {found}, which is no format that can be read. {_remedy(formats)}")


def several_recordings(files: Sequence[File], name: str) -> InputError:
    return InputError(
        f"{name} holds several recordings, such as {files[0].path} and {files[-1].path}. Name one of them."
    )


def _remedy(formats: Sequence[str]) -> str:
    return f"The formats are: {'; '.join(formats)}. From any other, {_AS_ARRAY}."
