import pytest

from fedgraph.errors import InputError
from fedgraph.skeleton import Layout, get_layout

TEXT = "joints: [hüfte, 007, no]\nbones: [[hüfte, 007], [1, 2]]\nroot: no\nup: -Y\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252"])
@pytest.mark.parametrize("text", [TEXT, TEXT.replace("\n", "\r\n").replace("joints", "Joints")])
def test_any_encoding_gives_the_same_layout(tmp_path, text, encoding):
    (tmp_path / "mine.yaml").write_bytes(text.encode(encoding))
    expected = Layout("mine", ("hüfte", "007", "no"), ((0, 1), (1, 2)), root=2, up="-y")
    assert get_layout(str(tmp_path / "mine.yaml")) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "not a layout file"),
        ("joints: [a, b\nbones: []", "line 2"),
        ("joints: [a, b]", "`bones` must be a list"),
        ("joints: a\nbones: []", "`joints` must be a list"),
        ("joints: []\nbones: []", "1 to 1024 joints"),
        ("joints: [a, A]\nbones: []", "listed 2 times"),
        ("joints: [a, b]\nbones: [[1, 2]]", "no joint 2: indices run from 0 to 1"),
        ("joints: [a, b]\nbones: [[0, -1]]", "no joint -1"),
        ("joints: [a, b]\nbones: [[0, 0.5]]", "not by 0.5"),
        ("joints: [a, b]\nbones: [[a, a]]", "to itself"),
        ("joints: [a, b]\nbones: [[a, b], [a]]", "Bone 2 is not a pair"),
        ("joints: [hip, knee]\nbones: [[hip, kne]]", "Did you mean 'knee'"),
        ("joints: [a, b]\nbone: []", "Did you mean 'bones'"),
        ("joints: [a, b]\nbones: []\nup: w", "Unknown up axis"),
    ],
)
def test_a_fault_is_named_with_its_file(tmp_path, text, message):
    (tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(InputError, match=f"mine.yaml.*{message}"):
        get_layout(tmp_path / "mine.yaml")


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"Cannot read .*gone\.yaml"):
        get_layout(tmp_path / "gone.yaml")


def test_no_break_spaces_from_a_web_page_are_spaces(tmp_path):
    text = "joints:\n  - a\n  - b\nbones: [[a, b]]\nroot: b\n".replace(" ", "\xa0")
    (tmp_path / "mine.yaml").write_text(text, encoding="utf-8")
    assert get_layout(tmp_path / "mine.yaml") == Layout("mine", ("a", "b"), ((0, 1),), root=1)
