"""Recompiles for a type, an object, a number or a mode that changes."""

from otel_pt2.shared.diagnose import settings, syntax
from otel_pt2.shared.diagnose.case import users_line
from otel_pt2.shared.diagnose.change_rule import ChangeRule
from otel_pt2.shared.diagnose.rule import Cure, joined_cures
from otel_pt2.shared.diagnose.sizes import dynamic_sources, maker_in_words
from otel_pt2.shared.diagnose.trouble import Trouble
from otel_pt2.shared.diagnose.waves import Culprit
from otel_pt2.shared.facts.aspects import BACKEND, CONTENTS, TYPES, Aspect, is_number, is_whole
from otel_pt2.shared.facts.setters import SETTERS, line_that_sets
from otel_pt2.shared.facts.wrapper import CompiledAt
from otel_pt2.shared.model.code import SourceLine
from otel_pt2.shared.model.findings import joined
from otel_pt2.shared.model.words import listed


class VaryingType(ChangeRule):
    """An argument is of another type: None and then a tensor, or an int and then a float.

    Each type is a graph of its own. Pass the same type from the first call on. An attribute that
    the first call fills in, such as a cached table, is best made in `__init__`.
    """

    def recognises(self, culprit: Culprit) -> bool:
        return culprit.aspect in TYPES

    def title(self, culprit: Culprit) -> str:
        if culprit.aspect is Aspect.PRESENCE:
            return f"{culprit.name} is there in only some calls"
        return f"the type of {culprit.name} changes"

    def cure(self, culprits: list[Culprit], case: Trouble) -> Cure:
        first, name = culprits[0], culprits[0].name
        if first.aspect is Aspect.PRESENCE and first.waves[0].is_variadic(first.change.source):
            return Cure(f"Only some calls pass {name}. Pass it on every call, with one type.")
        is_lazy = first.change.before in ("None", "absent")
        if is_lazy and first.change.source.steps and not _is_passed(first):
            return Cure(
                f"{name} gets its value only in the first call. Make it before that, as in "
                "__init__ or as a buffer, so that every compiled call finds it there."
            )
        if "None" in first.values or "absent" in first.values:
            return Cure(
                f"Give {name} a value from the first call on, made outside the compiled code. It "
                "must be one that gives the same result as none, as a state of zeros often does."
            )
        if "Parameter" in first.values:
            return Cure(f"A Parameter is a type of its own. Pass a view of {name} on every call.")
        if first.aspect is Aspect.RANK:
            return Cure(f"Give {name} one number of dimensions before the call.")
        return Cure(f"Give {name} one type before the call. A conversion can lose digits.")


def _is_passed(culprit: Culprit) -> bool:
    return culprit.change.source.steps[-1].kind != "attribute"


class NewObject(ChangeRule):
    """A function, a class, a module or a backend is made anew for each call.

    Dynamo knows these by their identity, so an equal but new one is another compile. Make it once,
    outside the loop, and reuse it.
    """

    def recognises(self, culprit: Culprit) -> bool:
        return culprit.aspect is Aspect.IDENTITY

    def title(self, culprit: Culprit) -> str:
        return f"{_name(culprit)} is another object on each call"

    def line(self, culprit: Culprit) -> SourceLine:
        wrapper = culprit.compile.one(CompiledAt)
        return wrapper.line if wrapper and culprit.change.source == BACKEND else culprit.line

    def cure(self, culprits: list[Culprit], case: Trouble) -> Cure:
        names = listed({_name(each): None for each in culprits}, " and ")
        return Cure(
            f"Make {names} once, outside the loop, and use the same one for every call. If it has "
            "to differ, choose between a few that were made beforehand."
        )


def _name(culprit: Culprit) -> str:
    if culprit.name in (culprit.waves[0].known.owner, "__class__"):  # it is known by its class
        return f"the class {culprit.change.before or 'of the module'}"
    return " ".join(culprit.name.split())


class LearningRate(ChangeRule):
    """A scheduler changes a learning rate that is a Python number.

    A compiled optimizer step depends on the value of `lr`, or of another number in its parameter
    groups. Give the optimizer a tensor: schedulers then change it in place, and one compile serves.
    """

    def recognises(self, culprit: Culprit) -> bool:
        return culprit.aspect is Aspect.VALUE and bool(_setting(culprit))

    def title(self, culprit: Culprit) -> str:
        return f"the optimizer's {_setting(culprit)} is a number that changes"

    def cure(self, culprits: list[Culprit], case: Trouble) -> Cure:
        names = listed({_setting(each): None for each in culprits}, " and ")
        if any(each.change.source.steps[-1].kind == "index" for each in culprits):
            return Cure(
                f"A scheduler assigns new numbers to {names} at each step, which a tensor given to "
                "the optimizer does not prevent. Leave the optimizer's step uncompiled, or keep "
                "them constant (cycle_momentum=False), which changes the training."
            )
        return Cure(
            f"Give the optimizer {names} as a tensor, where it is made. Schedulers change that in "
            "place; if you set it yourself, use .fill_(). A float32 tensor rounds the rate."
        )


def _setting(culprit: Culprit) -> str:
    """The key in `param_groups[0]['lr']`."""
    source = culprit.change.source
    words = (source.variable, *source.words)
    keys = (
        step.word
        for owner, step in zip(words, source.steps[1:], strict=False)
        if owner == "param_groups" and step.kind == "key"
    )
    return next(filter(str.isidentifier, keys), "")


class LayerIndex(ChangeRule):
    """Each layer is compiled again for a number of its own.

    Layers that are compiled one by one share a compile only if they read the same values. An
    attribute such as `layer_idx` gives each its own. If it only enters arithmetic, make it a
    buffer. If it picks the layer's slot in a shared cache, hand the layer that slot, or use no
    cache while training.
    """

    def recognises(self, culprit: Culprit) -> bool:
        return (
            culprit.aspect is Aspect.VALUE
            and culprit.is_per_instance
            and is_number(culprit.change.before)
        )

    def title(self, culprit: Culprit) -> str:
        return f"{culprit.name} differs in each layer"

    def cure(self, culprits: list[Culprit], case: Trouble) -> Cure:
        name, text = culprits[0].name, culprits[0].statement
        grows = any(each.aspect in CONTENTS for each in case.culprits(case.waves))
        if syntax.picks_with(name, text) or grows or not text:
            switch = " (use_cache=False)" * (case.library == "transformers")
            return Cure(
                f"{name} seems to pick this layer's part of a shared object. Use no such cache "
                f"while training{switch}, or look the part up outside the compiled layer and pass "
                "that in."
            )
        return Cure(
            f"Keep {name} in a tensor, as a buffer that is not persistent, which all layers can "
            "read through one graph. Arithmetic with it then has a tensor's precision."
        )


class ModuleCounter(ChangeRule):
    """An integer attribute of a module changes from call to call.

    Dynamo takes a module's integers for constants, so a step counter recompiles until the limit.
    `allow_unspec_int_on_nn_module` lets it vary, and `dynamic_sources` spares the first recompile.
    Raising the limit only adds compiles.
    """

    def recognises(self, culprit: Culprit) -> bool:
        # Any other integer is dynamic from its second value on, unless a line pins it.
        stays_constant = len(culprit.waves) > 1 and not culprit.is_pinned
        return (
            culprit.aspect is Aspect.VALUE
            and is_whole(culprit.change.before)
            and "." in culprit.name
            and (stays_constant or culprit.is_attribute)
            and not culprit.is_pinned
            and not syntax.counts_with(culprit.name, culprit.statement)
        )

    def title(self, culprit: Culprit) -> str:
        return f"{culprit.name} changes from call to call"

    def cure(self, culprits: list[Culprit], case: Trouble) -> Cure:
        allowed = settings.config("torch._dynamo.config.allow_unspec_int_on_nn_module")
        return Cure(
            "Let a module's integers vary. Kernels that use one can be a little slower.",
            joined([allowed, dynamic_sources(each.change.source for each in culprits)]),
        )


class VaryingNumber(ChangeRule):
    """A Python number changes from call to call.

    The first compile takes an argument or a global for a constant. An integer argument can be
    declared dynamic. A float, a global, and any number that is used as a count or an index should
    be a tensor, or stay outside the compiled code.
    """

    def recognises(self, culprit: Culprit) -> bool:
        return culprit.aspect is Aspect.VALUE and is_number(culprit.change.before)

    def title(self, culprit: Culprit) -> str:
        return f"the number {culprit.name} changes"

    def cure(self, culprits: list[Culprit], case: Trouble) -> Cure:
        return joined_cures(list(map(_cure_for_number, culprits)))


def _cure_for_number(culprit: Culprit) -> Cure:
    name, source = culprit.name, culprit.change.source
    is_integer = is_whole(culprit.change.before)
    if is_integer and (culprit.is_pinned or syntax.counts_with(name, culprit.statement)):
        if culprit.change.origin.line:
            return Cure(
                f"The line that needs the very value of {name} is "
                f"{maker_in_words(culprit.change)}, so no setting helps. Keep it to a few values."
            )
        return Cure(
            f"Line {culprit.line.line} needs the very value of {name}, as a count or an index, so "
            "no setting helps. Do that step outside the compiled code, and compile what it repeats "
            "or picks."
        )
    may_vary = any(wave.is_spared_by_dynamic_sizes is not False for wave in culprit.waves)
    if is_integer and may_vary and source.scope == "L" and (fix := dynamic_sources([source])):
        return Cure("Declare it dynamic. Kernels that use it can be a little slower.", fix)
    return Cure(
        f"Keep {name} in a tensor, made outside the compiled code: its value is then an input of "
        "the graph and not a constant in it. Arithmetic with it then has a tensor's precision. If "
        "a branch or an operator needs it as a Python number, as dropout needs its rate, write "
        "that step with tensor operations or move it out of the compiled code."
    )


class VaryingContainer(ChangeRule):
    """A list grows, or a dictionary has other keys.

    Dynamo unrolls over a container, so each length and each set of keys is a compile of its own.
    Give it one shape: a tensor in place of a list, or the same keys in the same order on every
    call. A list that only collects results should be filled outside the compiled code.
    """

    def recognises(self, culprit: Culprit) -> bool:
        return culprit.aspect in CONTENTS

    def title(self, culprit: Culprit) -> str:
        verb = "change" if culprit.aspect is Aspect.KEYS else "changes"
        return f"the {culprit.aspect.word} of {culprit.name} {verb}"

    def cure(self, culprits: list[Culprit], case: Trouble) -> Cure:
        first, text = culprits[0], culprits[0].statement
        if first.waves[0].known.is_other_instance and not first.is_per_instance:
            return Cure(f"{first.name} is another size for each layer, so no layer may read it.")
        has_keys = any(each.aspect is Aspect.KEYS for each in culprits)
        if first.waves[0].is_variadic(first.change.source) and not first.change.source.steps:
            return Cure("Pass the same arguments, in the same order, on every call.")
        if has_keys or syntax.calls_any(text, "items", "keys", "values"):
            return Cure(
                f"Give {first.name} the same keys in the same order on every call, or take the "
                "tensors out of it before the call and pass those."
            )
        if syntax.calls_any(text, "append", "extend", "add"):
            return Cure(
                f"Let {first.name} grow outside the compiled code: return the new item, or write "
                "it into a tensor that was made at full size."
            )
        return Cure(
            f"Give {first.name} one length, or loop over it outside the compiled code. If it holds "
            "tensors of one shape, pass one tensor in its place, whose length can be dynamic."
        )


class VaryingValue(ChangeRule):
    """A string, or another value that cannot be a tensor, is new on each call.

    Dynamo compiles a version for each request id, file name or tag that the code reads. Keep it out
    of the compiled code: work out what you need from it first, and pass that as a tensor.
    """

    def recognises(self, culprit: Culprit) -> bool:
        return culprit.aspect in (Aspect.VALUE, Aspect.CHOICE)

    def title(self, culprit: Culprit) -> str:
        return f"{culprit.name} keeps taking new values"

    def cure(self, culprits: list[Culprit], case: Trouble) -> Cure:
        return Cure(
            f"{culprits[0].name} cannot be a tensor or be made dynamic. Do not read it in the "
            "compiled code: work out what you need from it before the call, and pass that as a "
            "tensor."
        )


class ModeChange(ChangeRule):
    """Calls differ in grad mode, inference mode, autocast or a setting of the process.

    A warm-up under `inference_mode` does not serve a request under `no_grad`, and one without
    autocast does not serve one with it. Make every call, the warm-up included, under the same
    modes. For a setting such as the number of threads, the finding has your line that sets it, if
    that is in the file that compiles or calls the function.
    """

    def recognises(self, culprit: Culprit) -> bool:
        return culprit.aspect is Aspect.MODE

    def title(self, culprit: Culprit) -> str:
        return f"{culprit.name} differs between calls"

    def line(self, culprit: Culprit) -> SourceLine:
        found = line_that_sets(_setter(culprit), culprit.compile)
        return found if found.line else users_line(culprit.compile)

    def cure(self, culprits: list[Culprit], case: Trouble) -> Cure:
        sentences = [
            f"Call torch.{setter} once, before the first compiled call, and not again. If your own "
            "code does not call it, search your libraries for that name."
            for setter in filter(None, map(_setter, culprits))
        ]
        if modes := listed((each.name for each in culprits if not _setter(each)), " and "):
            sentences.append(
                f"Make every call, the warm-up included, with the {modes} that the real calls "
                "need, and make its inputs that way too. If the calls need different ones, each "
                "needs its compile: changing that changes their results."
            )
        return Cure(" ".join(sentences))


def _setter(culprit: Culprit) -> str:
    return SETTERS.get(culprit.name.replace(" ", "_"), "")
