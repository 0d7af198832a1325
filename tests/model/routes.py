"""Each way in which a job's text or number gets into what PyTorch reports. Run: TEXT NUMBER."""

import contextlib
import sys
import types

import torch
from torch import nn

ROUTES = []
X = torch.ones(3)


def route(function):
    ROUTES.append(function)
    return function


def compiled(function, backend="eager", **options):
    return torch.compile(function, backend=backend, **options)


@route
def a_tensors_contents(text, number):
    step = compiled(lambda x, ids: x + ids[-1].item())
    for offset in range(2):
        step(X, torch.tensor([5, number + offset]))


@route
def a_lists_contents(text, number):
    step = compiled(lambda x, ids, rate: x * rate + torch.tensor(ids).sum(), dynamic=False)
    for offset in range(3):
        step(X, [number + offset, -number], number + offset / 2)


@route
def a_number_that_was_none(text, number):
    step = compiled(lambda x, n: x if n is None else x + n, dynamic=False)
    for value in (number, None):
        step(X, value)


@route
def a_branch_on_a_dynamic_number(text, number):
    step = compiled(lambda x, n: x + 1 if n > number else x + n)
    for offset in (1, 2, -5):
        step(X, number + offset)


@route
def a_number_as_a_key(text, number):
    step = compiled(lambda table, key: table[key] * 2, dynamic=False)
    for size, key in ((2, number), (3, number), (3, number + 1)):
        step({key: torch.ones(size)}, key)


@route
def a_number_up_to_the_recompile_limit(text, number):
    step = compiled(lambda x, n, s: x + n + len(s), dynamic=False, fullgraph=True)
    with torch._dynamo.config.patch(recompile_limit=2):
        for offset in range(3):
            step(X, number + offset, text)


@route
def one_string_among_many(text, number):
    def step(x, texts):
        torch._dynamo.graph_break(msg=texts[-1])
        return x + 1

    compiled(step)(X, [f"{text} and more {n}" for n in range(1100)] + [text])


@route
def a_string_that_is_no_argument(text, number):
    config = types.SimpleNamespace(name=text)
    compiled(lambda x: x + getattr(x, config.name), fullgraph=True)(X)


@route
def an_operators_message(text, number):
    config = types.SimpleNamespace(mode=text)
    with contextlib.suppress(Exception):
        compiled(lambda x: x[number])(X)
    compiled(lambda x: torch.div(x, x, rounding_mode=config.mode))(X)


@route
def an_exception_inside_an_operator(text, number):
    @torch._dynamo.allow_in_graph
    def check(x):
        raise RuntimeError(f"account {number} of {text}")

    compiled(lambda x: check(x), fullgraph=True)(X)


@route
def an_argument_of_export(text, number):
    class Task(nn.Module):
        def forward(self, x, name):
            torch._check(len(name) < 2, lambda: f"unknown task {name} {number}")
            raise ValueError(f"unknown task {name} {number}")

    for name in (text, text[0]):
        with contextlib.suppress(Exception):
            torch.export.export(Task(), (X, name), strict=False)


@route
def a_backends_exception(text, number):
    def refuse(graph, inputs):
        raise ConnectionError(f"cannot reach https://user:{text}@compile.example:{number}")

    with torch._dynamo.config.patch(suppress_errors=True):
        compiled(lambda x: x + 1, refuse)(X)
    compiled(lambda x: x + 2, refuse)(X)


@route
def a_settings_string(text, number):
    for value in (text, str(number)):
        metadata = torch._inductor.config.patch({"aot_inductor.metadata": {text: value}})
        with metadata, torch.compiler.config.patch(cache_key_tag=value):
            torch._dynamo.reset()
            compiled(lambda x: x + 2)(X)


@route
def a_submodule_named_at_run_time(text, number):
    class Tenants(nn.Module):
        def forward(self, x, who):
            y = self._modules[who](x)
            torch._dynamo.graph_break()
            return y

    for name in (text.replace(".", ""), str(number)):
        (tenants := Tenants()).add_module(name, nn.Linear(3, 3))
        for needs_gradients in (True, False):
            compiled(tenants.requires_grad_(needs_gradients))(X, name)


@route
def an_attribute_named_at_run_time(text, number):
    step = compiled(lambda state, name: getattr(state, name) * 2, dynamic=False)
    name = "".join(filter(str.isalpha, text))[:40]
    for size in (2, 3):
        step(types.SimpleNamespace(**{name: torch.ones(size)}), name)


@route
def the_key_of_an_attribute_that_ends_in_l(text, number):
    step = compiled(lambda config, key: config.MODEL[key] * 2, dynamic=False)
    for size in (2, 3):
        step(types.SimpleNamespace(MODEL={text: torch.ones(size)}), text)


if __name__ == "__main__":
    for each in ROUTES:
        with contextlib.suppress(Exception):
            each(sys.argv[1], int(sys.argv[2]))
