"""A run on a small folder of clips whose names would break a page that did not treat them as text."""

import csv

import numpy as np

import fedgraph

SITES = ("<script>document.title='run'</script>", r"_$\frac{1}{$ & 北京")
LABELS = ("<img src=x onerror=alert(1)>", "$wave_1$")
SUBJECTS = tuple(f"patient-{letter}" for letter in "abcdefgh")


def clinic_run(folder, method, **options):
    data, rng = folder / "patient-files", np.random.default_rng(0)
    data.mkdir(exist_ok=True)
    clips = rng.normal(size=(4 * len(SUBJECTS), 8, 25, 3))
    with (data / "clips.csv").open("w", newline="", encoding="utf-8") as file:
        manifest = csv.writer(file)
        manifest.writerow(["path", "label", "subject", "site"])
        for at in range(4 * len(SUBJECTS)):
            name = f"{SUBJECTS[at // 4]}-{at}.npy"
            # Every subject's first clip is the same one, so there are duplicates on both sides of the split.
            np.save(data / name, clips[at if at % 4 else 0] + at % 2)
            manifest.writerow([name, LABELS[at % 2], SUBJECTS[at // 4], SITES[at // 4 % 2]])
    settings = {"preprocess.frames": 4} | options.pop("settings", {})
    options = {"dataset": "folder", "data": data, "layout": "ntu25", "rounds": 2} | options
    return fedgraph.run(method=method, settings=settings, out=folder / method, **options)
