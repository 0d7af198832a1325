"""Fixes that are settings."""

from otel_pt2.shared.model.findings import Fix, is_list

PAD = (  # where no setting helps
    "Pad the inputs to one size, or to a few. The padding is computed too, and changes results "
    "unless it is masked."
)


def variable(name: str, value: object = 1) -> Fix:
    """Prefer it to `config`: a variable reaches every thread."""
    return Fix(env={name: str(value)})


def config(name: str, value: object = True) -> Fix:
    return Fix(setup=(f"import {name.rpartition('.')[0]}", f"{name} = {value!r}"))


def reach_of(fix: Fix) -> str:
    if fix.setup:
        return "The setting reaches every later compile, from PyTorch 2.12 only in its own thread."
    if fix.env and all(map(is_list, fix.env)):
        return "The setting reaches every compiled function that has an input of such a name."
    return "The setting reaches every compile of the job." if fix.env else ""
