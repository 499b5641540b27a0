"""Every reader of delimited text, on files as people save them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fedgraph.data.datasets.irds import read_irds_text
from fedgraph.data.datasets.mmasd.csv_file import read_mmasd_csv
from fedgraph.data.files.tree import File
from fedgraph.data.formats.common.numbers import parse_numbers, parse_whole_number
from fedgraph.data.formats.common.rows import Row
from fedgraph.data.formats.detection import read_files
from fedgraph.errors import InputError
from fedgraph.skeleton import get_layout
from tests.data.recordings import assert_same, kinect_rows, long_rows, movement, read, table, wide_rows

MEDIAPIPE, KINECT, PLUS = (movement(layout, frames=3) for layout in ("mediapipe33", "ntu25", "mmasd25"))
FORMS = {
    "wide": (wide_rows(MEDIAPIPE), MEDIAPIPE),
    "named": (wide_rows(MEDIAPIPE, get_layout("mediapipe33").joints), MEDIAPIPE),
    "long": (long_rows(MEDIAPIPE), MEDIAPIPE),
    "kinect": (kinect_rows(KINECT), KINECT),
}


@st.composite
def resaved(draw, rows, titles=("", "Session 3 – Müller\n\n", "# exported, 2024\n")):
    separator, mark = draw(st.sampled_from([(",", "."), (", ", "."), (";", ","), ("\t", ","), (" ", ".")]))
    case = draw(st.sampled_from([str.lower, str.upper, str.title]))
    text = case(table(rows, separator, mark))
    text = text.replace("\n", draw(st.sampled_from(["\n", f"{separator}\n", "\n\n"])))
    text = (draw(st.sampled_from(titles)) + text).replace("\n", draw(st.sampled_from(["\n", "\r\n", "\r"])))
    return text.encode(draw(st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"])))


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("tables")


@pytest.mark.parametrize("form", FORMS)
@given(data=st.data())
def test_however_a_table_is_saved_it_gives_the_same_clip(scratch, form, data):
    rows, expected = FORMS[form]
    recording, clip = read(scratch, {"clip.csv": data.draw(resaved(rows))})
    assert recording.layout.name == ("ntu25" if form == "kinect" else "mediapipe33")
    assert not recording.notices
    assert_same(clip, expected[None])


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("separator", "mark"), [(" ", "."), (";", ",")])
def test_so_does_a_table_that_is_long_enough_to_be_packed(tmp_path, monkeypatch, form, separator, mark):
    monkeypatch.setattr("fedgraph.data.formats.common.tables._PACKED_FROM_CHARACTERS", 0)
    rows, expected = FORMS[form]
    assert_same(read(tmp_path, {"clip.csv": table(rows, separator, mark).encode()})[1], expected[None])


@given(resaved(kinect_rows(KINECT), titles=[""]), resaved(wide_rows(PLUS, get_layout("mmasd25").joints)))
def test_so_do_the_tables_of_irds_and_mmasd_plus(irds, plus):
    assert_same(read_irds_text(irds), KINECT)
    assert_same(read_mmasd_csv(plus), PLUS)


@pytest.mark.parametrize("form", FORMS)
@given(place=st.floats(0, 1), lost=st.integers(0, 300), inserted=st.text(',;"\n-.e09xé\0 ', max_size=4))
def test_a_damaged_table_is_read_or_refused_by_name(scratch, form, place, lost, inserted):
    text = table(FORMS[form][0])
    at = int(place * len(text))
    path = scratch / "damaged.csv"
    path.write_text(text[:at] + inserted + text[at + lost :], encoding="utf-8")
    try:
        recording = read_files([File(path.as_posix())], "damaged.csv")
        outcome = not np.isinf(recording.clip(recording.span())).any()
    except InputError as error:
        outcome = str(error).startswith("damaged.csv")
    assert outcome


@given(st.lists(st.floats(-1e6, 1e6), min_size=1, max_size=5), st.sampled_from(["{!r}", "{:.9e}", "{:,.9f}"]))
def test_numbers_survive_either_decimal_mark(values, form):
    cells = [form.format(value) for value in (*values, 0.5)]
    for written in (cells, [cell.translate(str.maketrans(".,", ",.")) for cell in cells]):
        np.testing.assert_allclose(parse_numbers([Row(1, written)], "f")[0, :-1], values, atol=1e-8)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1,234", "5"], "f, line 7: the comma in '1,234' could mark decimals or thousands"),
        (["0.5", "0,5"], "f, line 7: '0,5' does not use the decimal mark"),
        (["0.5", "about 3"], "f, line 7: 'about 3' is not a number"),
    ],
)
def test_an_ambiguous_number_is_named_with_its_line(cells, message):
    with pytest.raises(InputError, match=message):
        parse_numbers([Row(7, cells)], "f")


def test_frame_numbers_are_whole_and_unambiguous():
    assert [parse_whole_number(cell, "f") for cell in ("12", "12.0", "12,0", "1 200")] == [12, 12, 12, 1200]
    for cell in ("1.200", "1,200", "-1", "2.5", "0:05", "inf"):
        with pytest.raises(InputError, match=f"f: '{cell}'"):
            parse_whole_number(cell, "f")


@pytest.mark.parametrize("units", ["m", "-"])
def test_a_row_of_units_is_left_out_aloud(tmp_path, caplog, units):
    header, *rows = long_rows(MEDIAPIPE)
    _, clip = read(tmp_path, {"clip.csv": table([header, ["-", "", units, units, units, "-"], *rows])})
    assert_same(clip, MEDIAPIPE[None])
    assert "line 2 is a row of units" in caplog.text
