"""Bytes become the same text in every encoding that editors and spreadsheets use."""

import pytest

from fedgraph.errors import InputError
from fedgraph.text import decode_text

TEXTS = [
    "path,label,subject\na.npy,Hüfte,1\n",
    "# ½ © ±\njoints: [Élévation, l’épaule]\n",
    "Größe – µm\n" + "0,377;0,565\n" * 500,
    "0.377,0.565\n" * 500 + "São Paulo\n",
    "path,label,subject\nc0.npy,Hüfte,0\nc1.npy,a,1\n",
    ",,,,\n,,,,\n",
    '{"people":[]}\n',
]


@pytest.mark.parametrize("text", TEXTS, ids=range(len(TEXTS)))
@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
)
def test_every_encoding_gives_the_same_text(text, encoding, caplog):
    for saved in (text, text.replace("\n", "\r\n"), text + "\x1a"):
        assert decode_text(saved.encode(encoding), "f") == text
    assert ("Windows-1252" in caplog.text) == (encoding == "cp1252" and not text.isascii())


@pytest.mark.parametrize("word", ["→", "✓", "深蹲", "Łódź", "Присед", "🙂", "½ ±"])
def test_a_short_utf_8_file_is_not_taken_for_another_encoding(word, caplog):
    for text in (f"# {word}\njoints: [a, a]\n", f"path,label,subject\r\nc0.npy,{word},0\r\n"):
        assert decode_text(text.encode(), "f") == text.replace("\r", "")
    assert not caplog.text


def test_the_zeros_that_pad_an_interrupted_recording_are_dropped():
    assert decode_text(b"0.377,0.565\n" * 50 + bytes(4096), "f") == "0.377,0.565\n" * 50


def test_a_title_in_another_code_page_does_not_hide_the_numbers():
    assert decode_text("角度°\n1,2,3\n4,5,6\n".encode("shift_jis"), "f").endswith("\n1,2,3\n4,5,6\n")


def test_binary_content_is_refused():
    with pytest.raises(InputError, match=r"f, line 1: the byte .* is not text"):
        decode_text(bytes(range(256)), "f")
