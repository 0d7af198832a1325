"""Recompiles for a tensor that changes, and those that no rule knows."""

from collections.abc import Iterator

from otel_pt2.shared.diagnose import settings, syntax
from otel_pt2.shared.diagnose.case import users_line
from otel_pt2.shared.diagnose.change_rule import ChangeRule, WaveRule
from otel_pt2.shared.diagnose.rule import Cure, joined_cures
from otel_pt2.shared.diagnose.sizes import (
    condition_in_words,
    cure_for_sizes,
    maker_in_words,
    padding,
)
from otel_pt2.shared.diagnose.trouble import Trouble
from otel_pt2.shared.diagnose.waves import Culprit, Wave
from otel_pt2.shared.facts.aspects import SHAPES, Aspect
from otel_pt2.shared.facts.changes import Change
from otel_pt2.shared.model.code import SourceLine
from otel_pt2.shared.model.findings import Finding

_FLOATS = ("torch.float64", "torch.float32", "torch.bfloat16", "torch.float16")


class VaryingTensorKind(ChangeRule):
    """An input changes its dtype, its device, or whether it needs gradients.

    Each combination is a graph of its own. Typical causes are a float64 array from NumPy, a warm-up
    with made-up inputs, and a recurrent state that starts as plain zeros. Convert the input before
    the call.
    """

    def recognises(self, culprit: Culprit) -> bool:
        return culprit.aspect in (Aspect.DTYPE, Aspect.DEVICE, Aspect.REQUIRES_GRAD)

    def title(self, culprit: Culprit) -> str:
        return f"the {culprit.aspect.word} of {culprit.name} changes"

    def line(self, culprit: Culprit) -> SourceLine:
        return culprit.line_of_caller

    def cure(self, culprits: list[Culprit], case: Trouble) -> Cure:
        return joined_cures(list(map(_cure_for_kind, culprits)))


def _cure_for_kind(culprit: Culprit) -> Cure:
    if culprit.aspect is Aspect.REQUIRES_GRAD:
        return Cure(
            f"Let {culprit.name} need gradients on every call or on none, the first included. Keep "
            "the gradients that training needs: a first state can be made with requires_grad."
        )
    if culprit.aspect is Aspect.DEVICE:
        return Cure(f"Put {culprit.name} on one device for every call, or keep a compile for each.")
    floats = [name for name in _FLOATS if name in culprit.values]
    example = f", as {culprit.name}.to({floats[0]}) would" if len(floats) == 1 else ""
    return Cure(
        f"Give {culprit.name} the dtype that the real data needs on every call, a warm-up "
        f"included{example}. A cast can lose digits, so change it where the odd one is made."
    )


class VaryingStride(ChangeRule):
    """An input comes in more than one memory layout.

    A transposed tensor, a slice of a larger one and a channels-last image each have other strides
    than a contiguous tensor of the same size, and each is compiled anew. Make the input contiguous
    before the call, at the price of a copy when it is not.
    """

    def recognises(self, culprit: Culprit) -> bool:
        return culprit.aspect is Aspect.STRIDE

    def title(self, culprit: Culprit) -> str:
        return f"the strides of {culprit.name} change"

    def line(self, culprit: Culprit) -> SourceLine:
        return culprit.line_of_caller

    def cure(self, culprits: list[Culprit], case: Trouble) -> Cure:
        # Two slices differ only in a step, which `contiguous` keeps on a dimension of size 1.
        is_step = any(type(each.change.before) is int for each in culprits)
        copy = "clone(memory_format=torch.contiguous_format)" if is_step else "contiguous()"
        return Cure(
            f"Give it one layout before every call, as .{copy} does. That is a copy, so what the "
            "function changes in place no longer reaches the original."
        )


class ParameterShape(ChangeRule):
    """Parameters of several shapes are passed to one function.

    Dynamo keeps a Parameter's shape fixed, even with `dynamic=True`, so an optimizer's compiled
    update has a version for each shape. `force_parameter_static_shapes = False` lets them vary.
    """

    def recognises(self, culprit: Culprit) -> bool:
        """Other inputs have to follow the Parameter's size."""
        # The weights of another module are `other-module`.
        waves = (w for w in culprit.waves if not (w.known.is_static or w.known.is_other_instance))
        changes = (change for wave in waves for change in wave.changes)
        return culprit.aspect is Aspect.SIZE and any(map(_is_fixed, changes))

    def title_for_all(self, culprits: list[Culprit]) -> str:
        first = next((each for each in culprits if _is_fixed(each.change)), culprits[0])
        return f"{first.name} is a Parameter, whose shape is always static"

    def cure(self, culprits: list[Culprit], case: Trouble) -> Cure:
        return Cure(
            "Let the shapes of parameters vary; dynamic=True alone does not. Kernels for a dynamic "
            "shape can make each step slower.",
            settings.config("torch._dynamo.config.force_parameter_static_shapes", False),
        )


def _is_fixed(change: Change) -> bool:
    return change.is_parameter and change.stays_fixed


class PinnedSize(ChangeRule):
    """One line pins a size, so that every size is compiled anew.

    A size is dynamic only while no line needs its very value. `range(x.shape[0])`, `int()`, a
    lookup by the size, and a custom operator whose schema says `int` all do. `mark_dynamic` raises
    here, and `dynamic=True` changes nothing: the line has to change.
    """

    def recognises(self, culprit: Culprit) -> bool:
        return culprit.aspect in SHAPES and culprit.is_pinned

    def title(self, culprit: Culprit) -> str:
        who = "code that is not yours" if culprit.change.origin.line else "one line"
        return f"{who} pins dimension {culprit.change.dimension} of {culprit.name}"

    def cure(self, culprits: list[Culprit], case: Trouble) -> Cure:
        change, text = culprits[0].change, culprits[0].statement
        if change.origin.line:
            why = f"The line that needs the very size is {maker_in_words(change)}."
            return padding(culprits, case, why)
        if name := syntax.custom_operator(text):
            return Cure(
                f"If the schema of {name} takes the size as `int`, declare it `SymInt`, so that "
                "the operator takes any size."
            )
        if syntax.is_loop(text):
            return Cure(
                "The loop is unrolled for this very size. Use one operation over the whole "
                "dimension, or compile the loop's body and leave the loop in Python."
            )
        return Cure(
            "This line turns the size into a Python number, or compares it with a fixed size. Keep "
            "it symbolic, without int(), NumPy or a lookup by it; or pad the input to a few sizes."
        )


class SizeOne(ChangeRule):
    """A dimension is sometimes 0 or 1.

    Dynamo always compiles these two sizes apart, even with `dynamic=True` or `mark_dynamic`. Make
    the dimension unbacked, so that one graph serves every size. If the code branches on the size,
    pad the batch instead.
    """

    def recognises(self, culprit: Culprit) -> bool:
        return culprit.aspect in SHAPES and all(map(_is_about_one, culprit.waves))

    def title(self, culprit: Culprit) -> str:
        return f"dimension {culprit.change.dimension} of {culprit.name} is sometimes 0 or 1"

    def cure(self, culprits: list[Culprit], case: Trouble) -> Cure:
        return cure_for_sizes(culprits, case)

    def check(self, case: Trouble) -> Iterator[Finding]:
        # Among other changes of size, it is one more of them.
        sizes = (each for each in case.culprits(case.waves) if each.aspect in SHAPES)
        dimensions = {each.change.dimension for each in sizes}
        if len(dimensions) == 1 and all(map(_is_about_one, case.waves)):
            yield from super().check(case)


def _is_about_one(wave: Wave) -> bool:
    sizes = (change for change in wave.changes if change.aspect in SHAPES)
    return all(change.is_about_size_one for change in sizes)


MOST_EXPECTED = 2  # recompiles for conditions that are not the user's


class SizeCondition(WaveRule):
    """The code takes another path for some sizes.

    A dynamic graph holds only while the conditions that it met on sizes hold: a branch on a length,
    a division into chunks, or two sizes that happened to be equal in the first call. Each other
    outcome is a compile, even with dynamic sizes. A condition of PyTorch's or a library's, such as
    the choice of a convolution backend, is not yours to rewrite: it is `expected` while it causes
    few compiles.
    """

    def check(self, case: Trouble) -> Iterator[Finding]:
        sized = [wave for wave in case.waves if wave.is_about_sizes]
        found = [(change, wave) for wave in sized for change in wave.conditions]
        if not found:
            return
        change, wave = found[0]
        if change.aspect is Aspect.EQUAL_SIZES and change in wave.changes:
            waves, cure = [each for each in sized if each.conditions], _DUCK_SIZING
        elif any(each.is_spared_by_dynamic_sizes for each in sized):
            return  # `varying-shape` spares those first
        else:
            waves = [each for each in sized if each.conditions or each.hit_limit]
            cure = _cure_for_condition(change, waves, case)
        name, line = case.name_of(change, wave), change.line
        title = f"{wave.first.label} recompiles: a condition on the size of {name} changes"
        finding = self.report(
            case, waves, title, line if line.line else users_line(wave.first), cure
        )
        if _is_expected(change, waves) and not cure.fix:
            finding.verdict, finding.saving = "expected", None
        yield finding


_DUCK_SIZING = Cure(
    "Two sizes were equal in the first call, so Dynamo took them for one. Turn that guess off; "
    "kernels that gained from it can be a little slower.",
    settings.config("torch.fx.experimental._config.use_duck_shape", False),
)


def _is_expected(change: Change, waves: list[Wave]) -> bool:
    is_few = len(waves) <= MOST_EXPECTED and not any(wave.hit_limit for wave in waves)
    return is_few and bool(change.origin.line)


def _cure_for_condition(change: Change, waves: list[Wave], case: Trouble) -> Cure:
    why = f"Even with dynamic sizes, {condition_in_words(change, waves[0], case)}"
    if _is_expected(change, waves):
        return Cure(f"{why} If the sizes are few, dynamic=False makes each compile cheaper.")
    if change.origin.line or not change.line.line:
        return padding(case.culprits(waves), case, why)
    return Cure(f"{why} Take one path for all sizes, or pad the input so that it always holds.")


class VaryingShape(ChangeRule):
    """Inputs vary in size, and Dynamo finds that out one dimension at a time.

    The first compile is for exact sizes, and each dimension that then changes is a recompile. Drop
    a short last batch, or declare all of them dynamic from the start. Marking only some inputs with
    `mark_dynamic` can raise, so the fix names every one that varied. Where a size of 1 is among
    them and cannot be made dynamic, the fix is to pad. The guards of the dynamic version are tried
    on the earlier sizes, and the finding promises only the compiles that they allow. It states a
    saving only if the job made that one dynamic compile, since its price is not known otherwise.
    """

    def recognises(self, culprit: Culprit) -> bool:
        return culprit.aspect in SHAPES

    def title_for_all(self, culprits: list[Culprit]) -> str:
        first, *others = {each.name: None for each in culprits}
        if not others:
            return f"the size of {first} varies"
        rest = f"{len(others)} more inputs" if others[1:] else others[0]
        return f"the sizes of {first} and {rest} vary"

    def cure(self, culprits: list[Culprit], case: Trouble) -> Cure:
        return cure_for_sizes(culprits, case)


class UnrecognisedRecompile(ChangeRule):
    """A function is compiled again, for a cause that no rule knows.

    The finding has PyTorch's failed guard as it stands. `TORCH_LOGS=recompiles` shows more.
    """

    def recognises(self, culprit: Culprit) -> bool:
        return True

    def title(self, culprit: Culprit) -> str:
        return "the cause is not recognised"

    def cure(self, culprits: list[Culprit], case: Trouble) -> Cure:
        return Cure(
            "No rule knows a cure for this guard. PyTorch explains recompiles at https://docs."
            "pytorch.org/docs/main/user_guide/torch_compiler/compile/programming_model.recompilation.html",
            is_known=False,
        )
