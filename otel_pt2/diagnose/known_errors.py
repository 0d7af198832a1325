"""What to do about each kind of error that `facts/job_failure.py` tells by PyTorch's wording."""

from otel_pt2.diagnose import settings
from otel_pt2.diagnose.rule import Cure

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
