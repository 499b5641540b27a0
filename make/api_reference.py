"""Builds the API reference of each package's `__all__`. Usage: api_reference.py PACKAGE FOLDER

It fails on a warning of pdoc's, a public name without a docstring, a documented argument that does not
exist, a link that leads nowhere, and anything that a page would load from the network.
"""

import re
import shutil
import sys
import warnings
from collections.abc import Iterator
from html.parser import HTMLParser
from importlib import import_module
from pathlib import Path
from urllib.parse import unquote, urlsplit

from pdoc import doc, render


def public_modules(package: str) -> dict[str, doc.Module]:
    root = Path(import_module(package).__path__[0])
    modules = {}
    for file in sorted(root.rglob("__init__.py"), key=lambda file: file.parent):
        if re.search(r"^__all__\b", file.read_text(encoding="utf-8"), re.MULTILINE):
            name = ".".join(file.parent.relative_to(root.parent).parts)
            module = import_module(name)
            # pdoc reads a module's dictionary, which lacks the names that are imported on first use.
            vars(module).update({public: getattr(module, public) for public in module.__all__})
            modules[name] = doc.Module(module)
    return modules


def _own_methods(documented: doc.Class) -> list[doc.Function]:
    return [member for member in documented.own_members if isinstance(member, doc.Function)]


def drop_foreign_parts(module: doc.Module, package: str) -> None:
    """Leave out the members and the docstrings that classes inherit from other libraries."""
    for documented in module.classes:
        # pdoc would link to these members, though it does not show them.
        for (origin, _), members in list(documented.inherited_members.items()):
            if origin.partition(".")[0] != package:
                for member in members:
                    documented.members.pop(member.name, None)
        # A `forward` without a docstring would show torch's, which says nothing of it.
        for method in _own_methods(documented):
            bases = [base for base in documented.obj.__mro__ if method.name in vars(base)]
            author = next((base for base in bases if vars(base)[method.name].__doc__), None)
            if author and author.__module__.partition(".")[0] != package:
                method.docstring = ""


def adopt_unlisted_bases(modules: dict[str, doc.Module]) -> None:
    """Show in full what a class inherits from a base that has no entry of its own."""
    classes = [each for module in modules.values() for each in module.classes]
    listed = {each.taken_from for each in classes}
    for documented in classes:
        for origin in [each for each in documented.inherited_members if each not in listed]:
            members = documented.inherited_members.pop(origin)
            documented.own_members.extend(each for each in members if each.name in documented.members)


def write_site(modules: dict[str, doc.Module], folder: Path) -> None:
    render.configure(docformat="google", show_source=False, template_directory=Path(__file__).parent / "pdoc")
    files = {
        f"{name.replace('.', '/')}.html": render.html_module(each, modules) for name, each in modules.items()
    }
    files |= {"index.html": render.html_index(modules), "search.js": render.search_index(modules)}
    shutil.rmtree(folder, ignore_errors=True)
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")


def docstring_faults(module: doc.Module) -> Iterator[str]:
    for member in (*module.classes, *module.functions):
        own = member.obj.__doc__
        # A dataclass without a docstring is given its signature as one.
        if not own or own.startswith(f"{member.name}("):
            yield f"{member.fullname} has no docstring."
        yield from _unknown_arguments(member)
    for method in (method for each in module.classes for method in _own_methods(each)):
        yield from _unknown_arguments(method)


def _unknown_arguments(member: doc.Class | doc.Function) -> Iterator[str]:
    function = member.members.get("__init__") if isinstance(member, doc.Class) else member
    section = re.search(r"^Args:\n((?: .*\n?)+)", member.docstring, re.MULTILINE)
    if section and isinstance(function, doc.Function):
        taken = function.signature.parameters
        if all(each.kind != each.VAR_KEYWORD for each in taken.values()):
            names = ", ".join(re.findall(r"^ {4}([\w*, ]+):", section[1], re.MULTILINE))
            for name in sorted(set(re.findall(r"\w+", names)) - set(taken)):
                yield f"{member.fullname} documents the argument '{name}', which it does not take."


class Page(HTMLParser):
    """A page's anchors, its links, and the addresses that a browser loads without a click."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        text = path.read_text(encoding="utf-8")
        self.anchors: set[str] = {""}
        self.links: list[str] = []
        self.loads: list[str] = re.findall(
            r"""(?:url\(|@import |import\(| from )["']?((?:https?:)?//[^"')]+)""", text
        )
        self.feed(text)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        for name, value in attrs:
            if name == "id":
                self.anchors.add(value or "")
            elif name in ("href", "src"):
                (self.links if tag == "a" else self.loads).append(value or "")


def page_faults(folder: Path) -> Iterator[str]:
    pages = {path.resolve(): Page(path) for path in folder.rglob("*.html")}
    for path, page in pages.items():
        yield from (f"{path} loads {each} from the network." for each in page.loads if urlsplit(each).netloc)
        for link in map(urlsplit, dict.fromkeys(page.links)):
            target = pages.get((path.parent / link.path).resolve() if link.path else path)
            if not link.netloc and (target is None or unquote(link.fragment) not in target.anchors):
                yield f"{path} links to {link.geturl()}, which does not exist."


def main(package: str, folder: Path) -> None:
    modules = public_modules(package)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        for module in modules.values():
            drop_foreign_parts(module, package)
        adopt_unlisted_bases(modules)
        write_site(modules, folder)
    faults = [str(warning.message) for warning in caught if warning.category is UserWarning]
    faults += [fault for module in modules.values() for fault in docstring_faults(module)]
    if faults := [*faults, *page_faults(folder)]:
        sys.exit("\n".join(dict.fromkeys(faults)))
    print(f"The API reference is {folder / 'index.html'}")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
