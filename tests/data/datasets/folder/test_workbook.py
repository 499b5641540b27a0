import io
from datetime import time

import pytest
from openpyxl import Workbook

from fedgraph.config.data import DataConfig
from fedgraph.data.datasets.folder.manifest import read_manifest
from fedgraph.data.federated import load_federated_data
from fedgraph.errors import InputError
from tests.data.recordings import movement, npy
from tests.data.stores import write_files, zipped

HEADER = ["Path", "Label", "Subject", "start", "notes"]


def workbook(**sheets):
    """A cell is a value, or a value and its number format."""
    book, content = Workbook(), io.BytesIO()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for line, row in enumerate(rows, start=1):
            for column, cell in enumerate(row, start=1):
                value, pattern = cell if isinstance(cell, tuple) else (cell, "General")
                sheet.cell(line, column, value).number_format = pattern
    book.save(content)
    return content.getvalue()


def test_cells_read_as_excel_shows_them():
    rows = [
        ["Spring study"],
        [],
        HEADER,
        ["a.npy", "für, zwei", (7, "000"), 30.0, 'two\nlines, "quoted"'],
        ["b.npy", 3, "007", (time(0, 1, 5, 200_000), "mm:ss.0")],
        ["c.npy", 3, 12, (time(1, 5), "h:mm")],
    ]
    text = 'Title\n\npath,label,subject,start\na.npy,"für, zwei",007,30\nb.npy,3,007,1:05.2\nc.npy,3,12,1:05'
    content = workbook(Notes=[["Read me"]], Clips=rows)
    assert read_manifest(content, "clips.xlsx") == read_manifest(text.encode(), "clips.csv")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (workbook(A=[HEADER, ["a", "b", "c"], ["a", None, "c"]]), "line 3: label is empty"),
        (workbook(North=[HEADER], South=[HEADER]), "on the sheets 'North' and 'South'"),
        (workbook(), "has no header"),
        (workbook()[:900], "cannot be read as an Excel workbook"),
        (zipped({"a.txt": b""}), "cannot be read as an Excel workbook"),
    ],
    ids=["empty cell", "two sheets", "blank", "cut off", "another zip"],
)
def test_a_fault_is_named(content, message):
    with pytest.raises(InputError, match=f"^clips.xlsx.*{message}"):
        read_manifest(content, "clips.xlsx")


def test_it_is_found_in_a_folder_or_zip_and_yields_to_a_csv_file(tmp_path):
    def load(path):
        return load_federated_data(DataConfig("folder", str(tmp_path / path)), seed=0)

    files = {f"study/{n}.npy": npy(movement("smpl24", seed=n)) for n in range(2)}
    files["study/Clips.xlsx"] = workbook(A=[HEADER, ["0.npy", "x", 1], ["1.npy", "y", 2]])
    write_files(tmp_path, files | {"study.zip": zipped(files)})
    prints = {load(path).store.fingerprint for path in ("study", "study.zip", "study/Clips.xlsx")}
    (tmp_path / "study/clips.csv").write_text("path,label,subject\n0.npy,x,1\n1.npy,y,2")
    both = load("study")
    assert prints == {both.store.fingerprint}
    assert "Clips.xlsx is not" in both.notices[0].message
