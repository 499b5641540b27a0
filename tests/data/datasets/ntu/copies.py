"""The same generated clips in each form of NTU RGB+D. `clips` maps a name to (persons, frames, 25, 3)."""

import pickle
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np

from benchmarks.ntu_files import body, frames_of, skeleton_file


def make_clips(names):
    return {
        name: np.stack([body(5 + seed % 4, seed, x=p, size=1 - p / 4) for p in range(1 + (seed % 3 == 0))])
        for seed, name in enumerate(names)
    }


def label_of(name):
    return int(name[-3:]) - 1


def write_folder(folder, clips):
    folder.mkdir(parents=True, exist_ok=True)
    for name, clip in clips.items():
        (folder / f"{name}.skeleton").write_bytes(skeleton_file(frames_of(clip)))
    return folder


def write_zip(folder, clips, name="nturgbd_skeletons_s001_to_s017.zip"):
    with ZipFile(folder / name, "w", ZIP_DEFLATED) as archive:
        for clip_name, clip in clips.items():
            archive.writestr(f"nturgb+d_skeletons/{clip_name}.skeleton", skeleton_file(frames_of(clip)))
    return folder / name


def annotations_of(clips):
    return [
        {"frame_dir": name, "label": label_of(name), "total_frames": clip.shape[1], "keypoint": clip}
        for name, clip in clips.items()
    ]


def write_annotations(folder, annotations, name="ntu60_3danno.pkl"):
    (folder / name).write_bytes(pickle.dumps({"split": {}, "annotations": annotations}, protocol=2))
    return folder / name


def write_pyskl(folder, clips):
    return write_annotations(folder, annotations_of({n: c.astype(np.float16) for n, c in clips.items()}))


def padded(clips, frames=300):
    array = np.zeros((len(clips), 2, frames, 25, 3), dtype=np.float32)
    for row, clip in zip(array, clips, strict=True):
        row[: len(clip), : clip.shape[1]] = clip
    return array


def halves(clips):
    names = list(clips)
    return names[: len(names) // 2], names[len(names) // 2 :]


def write_stgcn(folder, clips):
    for side, names in zip(("train", "val"), halves(clips), strict=True):
        array = padded([clips[name] for name in names]).transpose(0, 4, 2, 3, 1)
        np.save(folder / f"{side}_data_joint.npy", np.ascontiguousarray(array))
        labels = [f"{name}.skeleton" for name in names], list(map(label_of, names))
        (folder / f"{side}_label.pkl").write_bytes(pickle.dumps(labels))
    return folder


def write_ctrgcn(folder, clips):
    arrays = {}
    for side, names in zip(("train", "test"), halves(clips), strict=True):
        arrays[f"x_{side}"] = padded([clips[name] for name in names]).swapaxes(1, 2).reshape(-1, 300, 150)
        arrays[f"y_{side}"] = np.eye(120)[list(map(label_of, names))]
    np.savez(folder / "NTU60_CS.npz", **arrays)
    return folder / "NTU60_CS.npz"
