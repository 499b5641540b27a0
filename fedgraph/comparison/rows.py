"""Reads the options that refer to a comparison's rows: `--name` and `--baseline`."""

from collections.abc import Mapping, Sequence

from fedgraph.errors import InputError, unknown_name


def row_names(variants: Sequence[str], assignments: Sequence[str]) -> dict[str, str]:
    """Each variant's display name, from any number of `ROW=NAME`. By default it is the variant itself."""
    names = {variant: variant for variant in variants}
    for assignment in assignments:
        # A variant and a name may both hold "=", so the text cannot simply be split there.
        variant = max((each for each in variants if assignment.startswith(f"{each}=")), key=len, default=None)
        if variant is None or not (name := assignment.removeprefix(f"{variant}=").strip()):
            raise InputError(
                f"--name '{assignment}': write ROW=NAME, where ROW is one of {', '.join(variants)}."
            )
        names[variant] = name
    if repeated := [name for name in names.values() if list(names.values()).count(name) > 1]:
        raise InputError(f"--name leaves two rows called '{repeated[0]}'. Give each a name of its own.")
    return names


def baseline_variants(names: Mapping[str, str], chosen: Sequence[str]) -> list[str]:
    """The variants that `chosen` lists, each as in `--methods` or by its display name."""
    variants = {name: variant for variant, name in names.items()} | {variant: variant for variant in names}
    for row in chosen:
        if row not in variants:
            raise unknown_name("--baseline row", row, variants)
    return list(dict.fromkeys(variants[row] for row in chosen))
