"""What rules make of an error's masked message, and the cure for each kind that is known."""

import re
from itertools import takewhile

from otel_pt2.shared.diagnose import settings
from otel_pt2.shared.diagnose.rule import Cure
from otel_pt2.shared.facts.break_kinds import hints_in
from otel_pt2.shared.facts.graph_break import reason_of
from otel_pt2.shared.model.redaction import Redactor
from otel_pt2.shared.model.spans import clean_text
from otel_pt2.shared.model.words import joined_at_colon, without_temporary_paths

MAX_LINES = 8

# What follows these is a stack or is about debugging PyTorch.
_AFTERWORD = re.compile(
    r"from user code|Set TORCH|While executing|User Stack|Traceback|File \"|Developer debug"
    r"|For more (debugging|information|details)|For (extended|C\+\+)|You can suppress|Command:"
)

CURES = {
    "second_derivative": Cure(
        "The job differentiates a gradient of compiled code, as after create_graph=True, and "
        "AOTAutograd cannot do that. Run the calls that need a second derivative uncompiled, or "
        "with backend='eager'. Or take the first derivative inside the compiled function, with "
        "torch.func.grad."
    ),
    "donated_buffer": Cure(
        "The compiled backward reuses the memory of saved tensors, so it cannot run twice, as "
        "retain_graph=True and create_graph=True ask. Turn that off, which takes more memory.",
        settings.config("torch._functorch.config.donated_buffer", False),
    ),
    "not_in_graph": Cure(
        "A compiled function is one node to autograd, so no gradient flows between its results, or "
        "to a tensor made inside it. If this tensor is one of those, end the compiled code there, "
        "and make the tensor an input of the next compiled part."
    ),
    "changed_in_place": Cure(
        "A tensor that the backward needs was changed in place after the forward. Compiled code "
        "may keep an input, a buffer or a result where eager code keeps a value made from it. Give "
        "it a clone of that tensor, or make the change after the backward."
    ),
    "recomputation_differs": Cure(
        "A checkpoint's recomputation saved other tensors than its forward. It may have run "
        "another compiled version, or none. If the recompile limit was hit, raise it; if a size "
        "turned dynamic, mark it so from the start. Or put the checkpoint inside the compiled code."
    ),
    "overwritten_output": Cure(
        "Each call of a CUDA graph overwrites its last results. Clone those that you keep, outside "
        "the compiled code, or call torch.compiler.cudagraph_mark_step_begin() before each step."
    ),
    "wrong_fake_kernel": Cure(
        "An operator gave other sizes, strides or types than its fake kernel had promised. Make "
        "its register_fake agree with it; torch.library.opcheck shows where they differ."
    ),
    "no_fake_kernel": Cure(
        "The operator has no fake kernel, so Dynamo cannot tell the sizes of its results. Give it "
        "one with torch.library.register_fake, which returns empty tensors of the right sizes."
    ),
    "data_dependent": Cure(
        "The code needs the value of a size or a number that comes from the data. State what holds "
        "for it with torch._check, avoid the branch with torch.where, or work it out before the "
        "compiled call."
    ),
    "no_cpp_compiler": Cure(
        "Inductor builds C++ on a CPU. Install g++ and leave it on the job's PATH, or set CXX."
    ),
    "wrapper_keys": Cure(
        "torch.compile(model) returns a wrapper, whose names for parameters start with _orig_mod. "
        "Save and load the original module, which shares the weights, or use model.compile()."
    ),
    "wrapper_object": Cure(
        "torch.compile(model) returns a wrapper of another class, which does not pass on all of "
        "the module's behaviour. Use the original module for this, or use model.compile()."
    ),
}
# These are raised in the job's own code, and still only because it compiles.
OF_THE_WRAPPER = ("wrapper_keys", "wrapper_object", "overwritten_output")
# These are raised by autograd, which knows of no compiling.
OF_AUTOGRAD = ("not_in_graph", "changed_in_place")


def cause_of(message: str) -> str:
    """Its gist. A long one keeps its end, where a command has its exit status."""
    return clean_text(without_temporary_paths(reason_of(joined_at_colon(message))), 400)


def key_of(message: str) -> str:
    """The same for each time that one thing fails, whatever was being compiled."""
    return re.sub(r"\d+", "", cause_of(message))


def explanation_in(message: str) -> tuple[str, ...]:
    """PyTorch's hints, or else the lines that follow the first."""
    if "Explanation: " in message:
        return hints_in(message, Redactor("none"))
    lines = (line.strip() for line in joined_at_colon(message).splitlines()[1:])
    told = takewhile(lambda line: not _AFTERWORD.match(line), filter(None, lines))
    return tuple(clean_text(line, 400) for line in told)[:MAX_LINES]
