"""YAML in which a user's text stays text: `007`, `no` and `2024-01-02` are strings."""

import re
from pathlib import Path
from typing import Any, ClassVar

import yaml

from fedgraph.errors import InputError
from fedgraph.text import decode_text

_MAX_BYTES = 1 << 20
# Text copied from a web page has no-break spaces where YAML needs plain ones.
_PASTED_SPACES = re.compile(r"(?:^|(?<=[:,-]))[ \xa0]+", re.MULTILINE)
_SCALARS = {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?(?:0|[1-9][0-9]*)",
    "float": r"[-+]?(?:(?:[0-9]+\.[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?|[0-9]+[eE][-+]?[0-9]+)",
}
_RESOLVERS = {
    None: [(f"tag:yaml.org,2002:{tag}", re.compile(f"(?:{rule})$")) for tag, rule in _SCALARS.items()]
}


class _Loader(yaml.SafeLoader):
    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = _RESOLVERS  # type: ignore[misc]

    def compose_node(self, parent: Any, index: Any) -> Any:
        # A few nested aliases can stand for billions of values.
        if self.check_event(yaml.AliasEvent):
            mark = self.peek_event().start_mark
            raise yaml.MarkedYAMLError(problem="aliases (*name) are not supported", problem_mark=mark)
        return super().compose_node(parent, index)

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        mapping = super().construct_mapping(node, deep)
        seen = set()
        for key, _ in node.value:
            if key.value in seen:
                raise yaml.MarkedYAMLError(
                    problem=f"'{key.value}' appears twice", problem_mark=key.start_mark
                )
            seen.add(key.value)
        return mapping


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


# Strings that look like numbers to `_Loader` alone, such as "1e5", need quotes too.
_Dumper.add_implicit_resolver(*_RESOLVERS[None][-1], first=list("+-.0123456789"))


def parse_yaml(text: str, source: object) -> Any:
    """The value of a YAML document. Errors call it `source`."""
    try:
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{source}{line}: {error.problem}. Correct the YAML; indent with spaces.") from None
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        raise InputError(f"{source} is not usable YAML: {error}. Correct it.") from None


def read_yaml(path: Path) -> Any:
    """The value of a YAML file in any common encoding."""
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise InputError(f"{path} is over 1 MiB, far more than any settings need. Check the path.")
        text = decode_text(path.read_bytes(), path)
        return parse_yaml(_PASTED_SPACES.sub(lambda spaces: " " * len(spaces[0]), text), path)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None


def dump_yaml(values: Any) -> str:
    return yaml.dump(values, Dumper=_Dumper, sort_keys=False, allow_unicode=True, default_flow_style=False)
