"""A scorer that starts from what an earlier run left in the folder `--shipped`."""

import argparse
import contextlib
from pathlib import Path

import torch
import torch._inductor.config

import otel_pt2

parser = argparse.ArgumentParser()
parser.add_argument("start", choices=["compile", "blob", "function", "package", "build"])
parser.add_argument("--shipped", type=Path)
parser.add_argument("--threads", type=int, default=1)
parser.add_argument("--rows", type=int, nargs="*", default=[], help="of the calls after warm-up")
parser.add_argument("--dynamic", action="store_true", help="build for any number of rows")
parser.add_argument("--save-blob", action="store_true")
options = parser.parse_args()
torch.set_num_threads(options.threads)
torch.set_grad_enabled(False)
if options.start != "package":
    torch._inductor.config.cpp.vec_isa_ok = True  # the probe takes seconds


def score(features):
    return (features * 3).sigmoid()


class Scorer(torch.nn.Module):
    def forward(self, features):
        return score(features)


example = torch.ones(6, 64)
if options.start == "build":
    if options.dynamic:
        torch._dynamo.mark_dynamic(example, 0)
    else:
        exported = torch.export.export(Scorer(), (example,))
        path = str(options.shipped / "scorer.pt2")
        torch._inductor.aoti_compile_and_package(exported, package_path=path)
    scorer = torch.compile(score, fullgraph=True).aot_compile(((example,), {}))
    scorer.save_compiled_function(str(options.shipped / "function"))
elif options.start == "function":
    with open(options.shipped / "function", "rb") as file:
        scorer = torch.compiler.load_compiled_function(file)
elif options.start == "package":
    scorer = torch._inductor.aoti_load_package(options.shipped / "scorer.pt2")
else:
    if options.start == "blob":
        torch.compiler.load_cache_artifacts((options.shipped / "blob").read_bytes())
    scorer = torch.compile(score)

print(f"{scorer(example).sum():.2f}")
if options.save_blob:
    (options.shipped / "blob").write_bytes(torch.compiler.save_cache_artifacts()[0])
otel_pt2.warmup_done()
for rows in options.rows:
    with contextlib.suppress(RuntimeError):
        print(len(scorer(torch.ones(rows, 64))))
