"""What costs time in each call: CUDA graphs that are lost, copies and guards."""

from collections import Counter
from collections.abc import Iterator

from otel_pt2.shared.diagnose.case import Case
from otel_pt2.shared.diagnose.rule import CostRule, Cure
from otel_pt2.shared.diagnose.settings import PAD
from otel_pt2.shared.facts.cudagraphs import CudagraphSkip, Partitions, Recordings
from otel_pt2.shared.facts.graph import operations_in
from otel_pt2.shared.facts.guard_count import LEAST_GUARDS, ManyGuards
from otel_pt2.shared.facts.kernels import KeptCopy
from otel_pt2.shared.model.code import file_name, is_users
from otel_pt2.shared.model.findings import Finding, Urgency
from otel_pt2.shared.model.words import listed

_FOR_SKIPS = {
    "mutated_input": Cure(
        "It changes an input in place. Return a new tensor instead. Or, if every call passes the "
        "same tensor, as with a KV cache, mark it with torch._dynamo.mark_static_address before "
        "the first call."
    ),
    "cpu_tensor": Cure(
        "It uses a tensor on the CPU. Make that tensor on the GPU, or move it there before the "
        "call. If the job has no GPU, compile without CUDA graphs."
    ),
    "multiple_devices": Cure("It uses several devices. Compile the part for each device alone."),
    "dynamic_shape": Cure(
        "It has a dynamic size, and cudagraph_skip_dynamic_graphs is on. Pad the inputs to a few "
        "sizes and turn that setting off. Each size then takes a recording and its memory."
    ),
    "incompatible_op": Cure(
        "It has an operator that cannot be recorded. Move that out of the compiled function."
    ),
    "rerecord_limit": Cure(
        "It was recorded too often, because the outputs of earlier graphs moved or lived longer "
        "in some steps. Call torch.compiler.cudagraph_mark_step_begin() before each step, and "
        "clone the outputs that you keep, since the next step overwrites them."
    ),
    "no_gpu": Cure("If it does no work on a GPU, compile it without CUDA graphs."),
}
_OTHERWISE = Cure("Remove what the reason names, or compile without CUDA graphs.")


class CudagraphSkipRule(CostRule):
    """A graph runs without CUDA graphs, though they were asked for.

    PyTorch gives one up as it compiles, or later in a call. Each call then launches its kernels one
    by one. The advice depends on the reason: an input that is changed in place, a tensor on the
    CPU, several devices, a dynamic size, an operator that cannot be recorded, or too many
    recordings.
    """

    KIND = "cudagraph_skip"

    def check(self, case: Case) -> Iterator[Finding]:
        name = case.entry.label if case.entry.function.name else "A graph"
        for each in case.compiles:
            for found in each.all(CudagraphSkip):
                line = found.line if found.line.line else case.compiled_at
                yield self.finding(
                    each,
                    f"{name} runs without CUDA graphs",
                    line,
                    _FOR_SKIPS.get(found.kind, _OTHERWISE),
                    key=(file_name(line.file), name, found.kind),
                    reason=found.reason,
                    costs={each.ids: 0},
                    urgency=Urgency.SLOWS_EACH_CALL,
                )


class CudagraphSplit(CostRule):
    """A graph is cut into several CUDA graphs.

    Inductor leaves an operator that runs on the CPU, or that cannot be recorded, outside its CUDA
    graphs, and records the parts around it. It logs no skip for that. `TORCH_LOGS=cudagraphs` names
    the operators.
    """

    KIND = "cudagraph_skip"

    def check(self, case: Case) -> Iterator[Finding]:
        for each in case.compiles:
            if (found := each.one(Partitions)) and case.job.uses_cuda_graphs(each):
                yield self.finding(
                    each,
                    f"{case.entry.label} is cut around what a CUDA graph cannot hold",
                    case.compiled_at,
                    Cure(
                        "TORCH_LOGS=cudagraphs names the operators. Keep their tensors on the GPU, "
                        "or move them out of the compiled function."
                    ),
                    key=(file_name(case.compiled_at.file), case.entry.label),
                    effect=f"Each call launches {found.count:,} parts one by one.",
                    costs={each.ids: 0},
                    urgency=Urgency.SLOWS_EACH_CALL,
                )


# For each first recording. Layers that share a compile have one each, and no model has so many.
LEAST_REPEATS = 200

_FOR_RECORDINGS = {
    "static_input": Cure(
        "A parameter, buffer or static input is a new tensor at each call. If you replace it to "
        "give it new values, write those into the old one with copy_(), which keeps its address."
    ),
    "unknown": Cure(
        "PyTorch's reason is not known here; TORCH_LOGS=cudagraphs prints it. Look for a "
        "parameter or buffer that is replaced at each step, or for inputs of many sizes."
    ),
}
_OUTPUTS = Cure(
    "The outputs of earlier graphs move, or live longer in some steps. Call "
    "torch.compiler.cudagraph_mark_step_begin() before each step, and clone the outputs that you "
    "keep, since the next step overwrites them."
)


class CudagraphRerecord(CostRule):
    """A CUDA graph is recorded again and again.

    A recording is tied to the addresses of its parameters, buffers and other static inputs. When
    one of them is replaced by a new tensor, PyTorch records the graph again, with no limit, and
    keeps every recording. Write into the tensor in place, so that its address stays. Layers that
    share one compile are each recorded once, so the rule waits until a graph has been recorded 200
    times.
    """

    KIND = "cudagraph_rerecord"

    def check(self, case: Case) -> Iterator[Finding]:
        found = {each: fact for each in case.compiles if (fact := each.one(Recordings))}
        causes = sum((Counter(fact.counts) for fact in found.values()), Counter[str]())
        first = causes.pop("first", 0)
        if causes.total() < LEAST_REPEATS * max(first, 1):
            return
        line = next((fact.line for fact in found.values() if fact.line.line), case.compiled_at)
        inputs = {name: None for fact in found.values() for name in fact.inputs}
        name = case.entry.label if case.entry.function.name else "A graph"
        yield self.finding(
            next(reversed(found)),
            f"{name} is recorded as a CUDA graph again and again",
            line,
            _FOR_RECORDINGS.get(causes.most_common(1)[0][0], _OUTPUTS),
            key=(file_name(line.file), name),
            subject=f"the address of {listed(inputs)}" if inputs else "",
            effect=f"It was recorded {causes.total():,} times.",
            costs={each.ids: each.stages.get("cudagraphs", 0) for each in found},
            urgency=Urgency.SLOWS_EACH_CALL,
        )


MOST_SIZES = 8  # PyTorch warns from here on too


class CudagraphSizes(CostRule):
    """A graph with dynamic sizes is recorded as a CUDA graph for each size.

    One compile serves every size, but a recording serves only one, and each takes time and memory.
    Pad the inputs to a few sizes.
    """

    KIND = "cudagraph_rerecord"

    def check(self, case: Case) -> Iterator[Finding]:
        found = {each: fact for each in case.compiles if (fact := each.one(Recordings))}
        if (sizes := max((fact.sizes for fact in found.values()), default=0)) > MOST_SIZES:
            name = case.entry.label if case.entry.function.name else "A graph"
            yield self.finding(
                next(reversed(found)),
                f"{name} is recorded as a CUDA graph for each of its sizes",
                case.compiled_at,
                Cure(PAD),
                key=(file_name(case.compiled_at.file), name),
                effect=f"It has met {sizes:,} sizes.",
                costs={each.ids: each.stages.get("cudagraphs", 0) for each in found},
                urgency=Urgency.SLOWS_EACH_CALL,
            )


class KeptCopyRule(CostRule):
    """Inductor copies a tensor that an operator could have changed in place.

    It keeps the copy when the graph also needs the tensor's old value. Reading that value first is
    not enough, since Inductor reorders the graph. Give the operator a tensor of its own to write
    in, or have it return a new one.
    """

    KIND = "missed_reinplace"

    def check(self, case: Case) -> Iterator[Finding]:
        for each in case.compiles:
            for found in each.all(KeptCopy):
                yield self.finding(
                    each,
                    f"A copy is kept for {found.operator or 'an operator'}",
                    found.line if found.line.line else case.compiled_at,
                    Cure(
                        "The graph also needs the old value. Let the operator write in a tensor "
                        "of its own, from torch.empty_like, or have it return a new one. The "
                        "tensor that it changed before then keeps its value."
                    ),
                    key=(each.label, found.operator),
                    subject=found.operator,
                    effect=f"Each call copies {found.size:,} bytes." if found.size else "",
                    costs={each.ids: 0},
                    urgency=Urgency.SLOWS_EACH_CALL,
                )


class ManyGuardsRule(CostRule):
    """Thousands of guards run on every call, most of them on one container.

    Dynamo checks each item of a list or a dictionary that the code has read, on every call. That
    can cost more than the graph saves. Work on the container outside the compiled code, or keep its
    values in one tensor.
    """

    KIND = "slow_guards"

    def check(self, case: Case) -> Iterator[Finding]:
        for each in case.compiles:
            found = each.one(ManyGuards)
            if not found or not (found.line.line or is_users(each.function.file)):
                continue
            # A large graph has a guard for each of its inputs, and is worth them.
            if found.on_source >= max(LEAST_GUARDS, found.count / 2, 2 * operations_in(each)):
                name = found.source.name or "the container"
                yield self.finding(
                    each,
                    f"{found.count:,} guards run on every call of {each.label}",
                    found.line if found.line.line else case.compiled_at,
                    Cure(
                        f"Work on {name} outside the compiled code and pass in the result, or keep "
                        "its values in one tensor."
                    ),
                    subject=f"{name} ({found.on_source:,} guards)",
                    costs={each.ids: each.stages.get("guards", 0)},
                    urgency=Urgency.SLOWS_EACH_CALL,
                )
