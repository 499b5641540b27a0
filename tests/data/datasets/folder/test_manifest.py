import csv
import io
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fedgraph.data.datasets.folder.cells import Time
from fedgraph.data.datasets.folder.manifest import Entry, read_manifest
from fedgraph.data.formats.common.finishing import NO_OPTIONS, Options
from fedgraph.errors import InputError

CLEAN = (
    "path,label,subject,split,end\na.npy,für zwei,007,train,30\nb.npy,squat,12,test,\nc.npy,squat,12,val,\n"
)
HEADER = "path,label,subject"


def entries(text, encoding="utf-8"):
    found = read_manifest(text.encode(encoding), "clips.csv").entries
    return [replace(entry, line=0) for entry in found]


def warnings(text):
    return " ".join(notice.message for notice in read_manifest(text.encode(), "clips.csv").notices)


def test_a_clean_manifest():
    assert entries(CLEAN)[0] == Entry(0, "a.npy", "für zwei", "007", "", "train", "", None, 30)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace(",", ";").replace("30", "30,0"),
        CLEAN.replace(",", "\t").replace("\n", "\r\n"),
        CLEAN.replace(",", " , "),
        "sep=;\n" + CLEAN.replace(",", ";"),
        "Recordings, spring\n\n" + CLEAN.replace("\n", "\n,,,,\n"),
        CLEAN.replace("path,label,subject", "File Name,LABEL,Subject ID").replace("train", "Training"),
        CLEAN.replace("007", '"=""007"""').replace(",12,", ",12.0,"),
        CLEAN.replace("b.npy,squat", "b.npy,Squat "),
        CLEAN.replace("\n", ",\n").replace("end,", "end,notes"),
    ],
)
def test_the_same_manifest_as_people_save_it(text, encoding):
    assert entries(text, encoding) == entries(CLEAN)


@given(
    st.lists(
        st.text("0aé=,;\"'[]$ ", min_size=1, max_size=6).map(lambda s: f"x{s}x"), min_size=1, max_size=4
    ),
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_what_a_csv_writer_wrote_comes_back(labels, separator, quoting):
    labels = [" ".join(label.split()) for label in labels]
    text = io.StringIO()
    rows = [HEADER.split(","), *(["a.npy", label, "007"] for label in labels)]
    csv.writer(text, delimiter=separator, quoting=quoting).writerows(rows)
    assert [(entry.label, entry.subject) for entry in entries(text.getvalue())] == [
        (x, "007") for x in labels
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "has no header"),
        (HEADER, "lists no clips"),
        ("path,label\na,b", "line 1: no column 'subject'"),
        (f"{HEADER},label\na,b,c,d", "line 1: there are two columns 'label'"),
        (f"{HEADER}\na,b,c\na,,c", "line 3: label is empty"),
        (f"{HEADER}\na,b,NA", "line 2: subject is 'NA', which counts as empty"),
        (f"{HEADER},site\na,b,c,north\na,b,c,", "line 3: site is empty"),
        (f"{HEADER}\na,sit, stand,c", "line 2: 4 cells"),
        (f"{HEADER},split\na,b,c,dev", "line 2: the split is 'dev'"),
        (f"{HEADER},start\na,b,c,1.500", "line 2, start: '1.500' can be read two ways"),
        (f'{HEADER},note\na,b,c,ok\nd,b,c,"wobbly\ne,b,c,ok', "line 3: .*quote"),
        (f'{HEADER},note\na,b,c,"\nd,b,c,"\ne,b,c,ok', "line 2: .*quote"),
        (f"{HEADER},start\na,b,c,1:5", "line 2, start: .* Write a time as"),
        (f"{HEADER},start,end\na,b,c,30,1:05", "line 2: one of start and end is a time"),
        (f"{HEADER},up\na,b,c,y\na,b,c,down", "line 3: up is 'down'. Write x, y"),
        (f"{HEADER},person\na,b,c,1\na,b,c,0", "line 3: person is '0'"),
        (f"{HEADER},width,height\na,b,c,640,480\na,b,c,640,", "line 3: only one of width and height"),
        (f"{HEADER},start,end\na,b,c,5,5", "line 2: end 5 is not after start 5"),
    ],
)
def test_a_fault_is_named_with_its_line(text, message):
    with pytest.raises(InputError, match=f"^clips.csv.*{message}"):
        entries(text)


def test_likely_typos_are_pointed_out_and_left_as_they_are():
    text = f"{HEADER},sight,spilt,weight\na,arm raise,007,,\nb,arm_raise,7,,"
    assert [(each.label, each.subject) for each in entries(text)] == [
        ("arm raise", "007"),
        ("arm_raise", "7"),
    ]
    assert "subject '007' and subject '7' count as two" in warnings(text)
    assert "label 'arm raise' and label 'arm_raise' count as two" in warnings(text)
    assert "'spilt' is ignored. Did you mean 'split'?" in warnings(text)
    assert "weight" not in warnings(text)


@pytest.mark.parametrize("width", ["1,280", "1.280", "1\u202f280", "1280.00", "1280 px"])
def test_numbers_as_a_spreadsheet_formats_them(width):
    (entry,) = entries(f"path;label;subject;fps;width;height\na;b;c;2.5E+01;{width};720")
    assert entry.options == Options(size=(1280, 720), fps=25)


def test_a_note_of_several_lines_is_one_cell():
    assert len(entries(f'{HEADER},note\na,b,c,"tired,\nbut fine"\nd,b,c,ok')) == 2


def test_the_columns_that_say_how_to_read_a_recording():
    first, second = entries(
        "path;label;subject;FPS;width;height;person;up;Length unit\na;b;c;29,97;1280;720.0;2;'-Y;MM\nd;b;c"
    )
    assert first.options == Options(size=(1280, 720), fps=29.97, person=2, up="-y", length_unit="mm")
    assert second.options == NO_OPTIONS


@pytest.mark.parametrize(
    ("cell", "seconds"),
    [
        *[("65.2s", 65.2), ("65,5 s", 65.5), ("1:05.2", 65.2), ("01:01:05", 3665), ("90:00", 5400)],
        *[("00:01:05,200", 65.2), ("12:01:05 AM", 65), ("1:00:05\u202fam", 3605), ("'1:05", 65)],
        *[("0 days 00:01:05.200000", 65.2), ("1899-12-30 00:01:05", 65), ("65 seconds", 65)],
    ],
)
def test_times(cell, seconds):
    assert entries(f'{HEADER},start\na,b,c,"{cell}"')[0].start == Time(pytest.approx(seconds))


@pytest.mark.parametrize(
    ("column", "cells"),
    [("height", (112, 131)), ("height", (1.12, 1.3)), ("person", ("Ann", "Bo")), ("person", (3, 4))],
)
def test_a_column_of_the_users_own_with_one_of_our_names_is_ignored(column, cells):
    text = f"{HEADER},{column}\na,b,3,{cells[0]}\nc,b,4,{cells[1]}"
    assert [entry.options for entry in entries(text)] == [NO_OPTIONS] * 2
    assert f"the column '{column}' is ignored" in warnings(text)


def test_a_column_of_times_under_another_name_is_not_ignored_in_silence():
    (notice,) = read_manifest(f"{HEADER},Begin Time\na,b,c,1.5".encode(), "clips.csv").notices
    assert "'begin_time' is ignored. To cut by it, call it 'start'" in notice.message
