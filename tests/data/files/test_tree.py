import pytest

from fedgraph.data.files.tree import FileTree
from fedgraph.errors import InputError
from tests.data.stores import write_files, zipped


def contents(root, **options):
    with FileTree(root) as tree:
        return {file.path.removeprefix(f"{root}/"): file.read() for file in tree.files(**options)}


def test_folders_and_nested_zips_read_alike_without_hidden_files(tmp_path):
    inner = zipped({"b\\c.txt": b"c", "empty/": b"", "__MACOSX/b/c.txt": b"", "b/._c.txt": b""})
    outer = zipped({"in/inner.ZIP": inner})
    write_files(tmp_path, {"a.txt": b"a", "x/outer.zip": outer, ".DS_Store": b"", "__MACOSX/a.txt": b""})
    (tmp_path / "x" / "loop").symlink_to(tmp_path)
    assert contents(tmp_path) == {"a.txt": b"a", "x/outer.zip/in/inner.ZIP/b/c.txt": b"c"}
    assert contents(tmp_path, enter=lambda path: "inner" not in path) == {"a.txt": b"a"}
    assert contents(tmp_path / "x" / "outer.zip") == {"in/inner.ZIP/b/c.txt": b"c"}


@pytest.mark.parametrize("nested", [False, True])
def test_a_cut_off_zip_is_named(tmp_path, nested):
    files = {"cut.zip": zipped({"a.txt": b"a" * 999})[:-30]}
    write_files(tmp_path, {"outer.zip": zipped(files)} if nested else files)
    with pytest.raises(InputError, match=r"/cut\.zip is cut off"):
        contents(tmp_path)


def test_nesting_and_size_are_limited(tmp_path):
    content = b"x"
    for _ in range(5):
        content = zipped({"deep.zip": content})
    write_files(tmp_path, {"deep.zip": content, "big.zip": zipped({"big": bytes(1000)})})
    with pytest.raises(InputError, match="nested more than 4"):
        contents(tmp_path / "deep.zip")
    with FileTree(tmp_path / "big.zip") as tree, pytest.raises(InputError, match="over the limit of 999"):
        next(tree.files()).read(max_bytes=999)


def test_a_damaged_member_or_broken_link_fails_alone(tmp_path):
    content = bytearray(zipped({"a": bytes(range(200))}))
    content[60] ^= 0xFF
    write_files(tmp_path, {"a.zip": content, "b": b"b"})
    (tmp_path / "link").symlink_to(tmp_path / "gone")
    with FileTree(tmp_path) as tree:
        member, sound, link = tree.files()
        assert sound.read() == b"b"
        for file in (member, link):
            with pytest.raises(InputError, match="cannot be read"):
                file.read()


@pytest.mark.parametrize("large", [False, True])
def test_the_signature_follows_the_files_that_matter(tmp_path, monkeypatch, large):
    if large:
        monkeypatch.setattr("fedgraph.data.files.folders.MAX_FILES_DATED", 0)
    tree = FileTree(write_files(tmp_path, {"a/1.txt": b"1", "z/z.zip": b"z"}))
    seen = [tree.signature(".txt")]
    write_files(tmp_path, {"runs/summary.json": b"{}"})
    assert tree.signature(".txt") == seen[0]
    for change in ({"b/c/2.txt": b"2"}, {"z/z.zip": b"zz"}, *([] if large else [{"a/1.txt": b"11"}])):
        write_files(tmp_path, change)
        seen.append(tree.signature(".txt"))
        assert tree.signature(".txt") == seen[-1]
    (tmp_path / "a" / "1.txt").unlink()
    assert len({*seen, tree.signature(".txt")}) == len(seen) + 1
