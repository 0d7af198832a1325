"""What leaves the process, searched byte by byte."""

import pytest
import torch

import otel_pt2
from otel_pt2.shared.facts.guard_text.failures import failed_guard
from otel_pt2.shared.model.redaction import Redactor
from tests.support import jobs
from tests.support.handmade import Log

pytestmark = pytest.mark.slow

PROGRAM = """
    import contextlib, logging, sys, time
    import torch
    import PATHMARK_helpers as helpers

    secret = sys.argv[1]
    x = torch.ones(4)

    @torch.compile(backend="eager")
    def step(x, prompt, table):
        if prompt == "SOURCEMARK":  # SOURCEMARK
            x = x + 1
        print(prompt, end="", file=sys.stderr)
        return x + sum(table.values())

    torch._dynamo.config.recompile_limit = 3
    step(x, secret, {secret: x})
    step(x, secret, {secret: x.double()})
    step(x, secret, {"other": x})
    for other in (secret + "'s # \\"\\n", "b", "c"):
        step(x, other, {secret: x})

    def broken(graph, inputs):
        time.sleep(1.5)  # SOURCEMARK
        raise ValueError("MESSAGE" + "MARK")

    for function, options in [
        (lambda x, s: x + 1, {"backend": broken}),
        (lambda x, s: print(x + 1, s), {"fullgraph": True}),
        (lambda x, s: torch.div(x, x, rounding_mode=s), {}),
        (lambda x, s: x + getattr(x, s), {"fullgraph": True}),
        (lambda x, s: torch._dynamo.graph_break(msg=s), {"fullgraph": True}),
        (lambda x, s: helpers.skipped(x + 1), {}),
        (lambda x, s: x + 2, {"backend": helpers.refuse}),
    ]:
        for suppress in (False, True):
            torch._dynamo.config.suppress_errors = suppress
            with contextlib.suppress(Exception):
                torch.compile(function, **options)(x, secret)
"""
HELPERS = """
    import torch

    class Refusal(Exception):
        pass

    def refuse(graph, inputs):
        with torch._dynamo.utils.dynamo_timed("refusing"):
            raise Refusal

    def skipped(x):
        return x

    torch._dynamo.decorators.skip(skipped)
    torch._dynamo.trace_rules.SKIP_DIRS.append(__file__)
    torch._dynamo.trace_rules._recompile_re()
"""
MARKS = {"PATHMARK", "SOURCEMARK", "MESSAGEMARK", "ARGUMENTMARK"}


@pytest.mark.parametrize(
    ("level", "visible"), [("none", MARKS), ("", {"PATHMARK"}), ("all", set())]
)
@pytest.mark.thorough
def test_markers_leave_only_as_the_level_allows(tmp_path, level, visible):
    (tmp_path / "PATHMARK").mkdir()
    program = jobs.script(tmp_path / "PATHMARK", PROGRAM, "PATHMARK.py")
    jobs.script(tmp_path / "PATHMARK", HELPERS, "PATHMARK_helpers.py")
    env = {
        "OTEL_PT2_REDACT": level,
        "OTEL_PT2_STALL_SECONDS": 0.5,
        "OTEL_PT2_ARTIFACTS": "recompiles,graph_breaks",
        "OTEL_LOGS_EXPORTER": "otlp",
    }
    recording = jobs.record(tmp_path, [program, "ARGUMENTMARK"], env)
    telemetry = recording.telemetry
    assert recording.status == 0, recording.stderr
    assert all(
        [telemetry.logs, telemetry.named("pt2.stall"), telemetry.events("pt2.recompile_limit")]
    )
    captured = b"".join(path.read_bytes() for path in recording.capture.iterdir())
    for exported in (telemetry.wire_bytes(), captured):
        found = {mark: exported.upper().find(mark.encode()) for mark in MARKS}
        context = [
            exported[max(found[mark] - 300, 0) :][:400]
            for mark in MARKS - visible
            if found[mark] >= 0
        ]
        assert {mark for mark in MARKS if found[mark] >= 0} == visible, context


@pytest.mark.parametrize(
    ("guard", "masked"),
    [
        ("0/0: s == 'sk-1'", "0/0: s == '<redacted>'"),
        (
            's == "it\'s # a"  # if s:  # sk  # a.py:1 in f',
            "s == '<redacted>'  # if s:  # a.py:1 in f",
        ),
        ("tensor 'b' size mismatch", "tensor 'b' size mismatch"),
        (
            "tensor 'd[\"' size mismatch sk\"]' rank mismatch",
            "tensor 'd['<redacted>']' rank mismatch",
        ),
        ("0/0: s == b'sk-\\'1'", "0/0: s == '<redacted>'"),
        ("0/0: s == 'cut sho", "0/0: s == '<redacted>'"),
        ("0/0: s == \"tensor 'sk-1' size\"", "0/0: s == '<redacted>'"),
        ("0/0: s == \"L['sk']\"", "0/0: s == '<redacted>'"),
        ("tensor 'd['sk-1']' size mismatch", "tensor 'd['<redacted>']' size mismatch"),
        ("tensor 'kwargs['ids']' size mismatch", "tensor 'kwargs['ids']' size mismatch"),
        *(
            (f"f({prefix}'sk-1')", "f('<redacted>')")
            for prefix in ("f", "F", "rb", "R", "Rf", "BR")
        ),
        (
            "d['lr'] == 1  # d['lr'] * 2  # a.py:1 in f",
            "d['lr'] == <redacted>  # d['lr'] * 2  # a.py:1 in f",
        ),
        (
            "d['sk'] == 1  # d[key] * 2  # a.py:1 in f",
            "d['<redacted>'] == <redacted>  # d[key] * 2  # a.py:1 in f",
        ),
        ("s == 'lr'  # d['lr']  # a.py:1 in f", "s == '<redacted>'  # d['lr']  # a.py:1 in f"),
        ('  File "/job/a.py", line 3, in f', '  File "/job/a.py", line 3, in f'),
        ('[["triton_poi_fused_add_0", 5]]', '[["triton_poi_fused_add_0", 5]]'),
        (
            "call f('sk-1'): got RuntimeError('a mode, but found sk-1')",
            "call f('<redacted>'): got RuntimeError(a mode, but found <redacted>)",
        ),
        ("G['SCALE'] == 2  # a comment", "G['SCALE'] == <redacted>"),
        ("Dynamo doesn't know the users' code", "Dynamo doesn't know the users' code"),
        ("expected type of 'x' to be <class 'int'>", "expected type of 'x' to be <class 'int'>"),
    ],
)
def test_strings_are_masked_and_names_are_kept(guard, masked):
    assert Redactor("values").message(guard) == masked


@pytest.mark.parametrize(
    "guard",
    [
        "tensor 'ids' size mismatch at index 1. expected 512, actual 768",
        "tensor 'ids' stride mismatch at index 0. expected 512, actual 768",
        "16 <= ids.size()[1] and ids.size()[1] <= 4096",
        "ids.size()[0] == max(128, labels.size()[0] // 32)",
        "len(batch[3]) == 731",
        "shape == torch.Size([32, 731])",
        "self.training == True",
        "dtype == torch.bfloat16",
        "GLOBAL_STATE changed: num_threads",
    ],
)
def test_a_size_a_length_a_dtype_or_a_flag_stays_in_a_guard(guard):
    assert failed_guard(guard, Redactor("values")).reason == guard


@pytest.mark.parametrize(
    ("guard", "masked"),
    [
        ("step == 3", "step == <redacted>"),
        ("rate == -7.31e-05", "rate == -<redacted>"),
        ("ids == [731, 5]", "ids == [<redacted>, <redacted>]"),
        ("731 <= account", "<redacted> <= account"),
        ("x.size()[0] + offset == 731", "x.size()[0] + offset == <redacted>"),
        ("len(accounts[731]) == 12", "len(accounts[*]) == 12"),
        ("tensor 'rows[731]' rank mismatch", "tensor 'rows[*]' rank mismatch"),
        ("not ___dict_contains(731, seen)", "not ___dict_contains(<redacted>, seen)"),
        ("self._modules['731'].bias is None", "self._modules['*'].bias is None"),
        ("self._modules['acme'].bias is None", "self._modules['<redacted>'].bias is None"),
        ("self.acme is None", "self.<redacted> is None"),
        (
            "self.acme is None  # self.acme  # a.py:1 in f",
            "self.acme is None  # self.acme  # a.py:1 in f",
        ),
        ("cfg.MODE/alice/acme is None", "cfg.MODE/<redacted>/<redacted> is None"),
    ],
)
def test_any_other_value_of_a_guard_is_masked(guard, masked):
    assert failed_guard(guard, Redactor("values")).reason == masked


@pytest.mark.parametrize(
    ("message", "masked"),
    [
        (
            "cannot trace attribute acme_corp of a tensor",
            "cannot trace attribute <redacted> of a tensor",
        ),
        ("failed with aB3dEfGh1iJkLmN0p", "failed with <redacted>"),
        (
            "index 731 is out of bounds for dimension 0",
            "index <redacted> is out of bounds for dimension 0",
        ),
        ("a break. Message: the first one", "a break. Message: <redacted>"),
        (
            "f(FakeTensor(size=(32, 731))): expected 731, not 99",
            "f(FakeTensor(size=(32, 731))): expected 731, not <redacted>",
        ),
    ],
)
def test_a_message_keeps_only_pytorchs_words_and_the_sizes_that_it_lists(message, masked):
    assert Redactor("values").message(message) == masked


@pytest.mark.parametrize(
    ("values", "told"),
    [
        ((7310, 7311, 7312, 7313), "4 values, counting up"),
        ((7310, 7320, 7330), "3 values, counting up"),
        ((7319, 7310, 7315), "3 values"),
    ],
)
def test_a_finding_says_how_many_values_there_were_and_whether_they_count_up(bridge, values, told):
    shifted = torch.compile(lambda x, n: x + n, backend="eager", dynamic=False)
    for value in values:
        shifted(torch.ones(2), value)
    (cause,) = otel_pt2.summary().to_dict()["causes"]
    assert (cause["rule"], cause["subject"]) == ("varying-number", f"n ({told}: <redacted>)")


def test_what_is_attached_on_purpose_still_goes(bridge):
    def backend(graph, inputs):
        with torch._dynamo.utils.dynamo_timed("mine", metadata={"tenant": "acme 731"}):
            return graph

    bridge.start(artifacts="graph_code")
    torch.compile(lambda batch, key: batch[key] * 731, backend=backend)({"ZQ": torch.ones(2)}, "ZQ")
    telemetry = bridge.received()
    assert telemetry.named("mine")[0]["pt2.phase.metadata.tenant"] == "acme 731"
    (graph,) = (each["pt2.artifact.message"] for each in telemetry.events("pt2.artifact"))
    assert "l_batch_<redacted>_ * 731" in graph and "ZQ" not in graph.upper()


def test_a_setting_of_pytorchs_words_stays_and_any_other_only_shows_a_change():
    setting = Redactor("values").setting
    assert [setting(each) for each in ("ATEN,TRITON", "max-autotune")] == [
        "ATEN,TRITON",
        "max-autotune",
    ]
    first, second = setting("acme-1"), setting("acme-2")
    assert first != second and first.startswith("<redacted>") and second.startswith("<redacted>")


@pytest.mark.parametrize(
    ("source", "masked"),
    [
        ("if x.item() > f('secret'):  # secret", "if x.item() > f('<redacted>'):  # "),
        ("secret {x.item()} secret's", ""),  # inside a long f-string
    ],
)
def test_the_line_that_caused_an_error_is_masked_as_source(source, masked):
    place = "job.py:3 in step (_dynamo/variables/tensor.py:9 in evaluate_expr)"
    message = Redactor("values").message(f"Could not guard\n  Caused by: {source}  # {place}")
    assert message == f"Could not guard\n  Caused by: {masked}{place}"


def test_a_key_that_the_code_spells_stays_and_one_made_at_run_time_does_not(bridge):
    @torch.compile(backend="eager", dynamic=False)
    def step(batch, key):
        return batch["input_ids"] + batch[key] + (key == "made_up")

    for sizes in ((2, 2), (1, 2), (2, 1)):
        step(dict(zip(("input_ids", "made_up"), map(torch.ones, sizes), strict=True)), "made_up")
    _, spelled, made = bridge.received().roots()
    assert "batch['input_ids']" in spelled["pt2.recompile.reason"]
    assert any("batch['<redacted>']" in reason for reason in made["pt2.recompile.reasons"])
    assert "OTEL_PT2_REDACT=none" in made["pt2.redacted"]
    assert b"made_up" not in bridge.received().wire_bytes()


def test_an_optimizers_rate_keeps_its_name(bridge):
    weight = torch.ones(2, requires_grad=True)
    weight.grad, optimizer = torch.ones(2), torch.optim.SGD([weight], lr=0.5)
    step = torch.compile(optimizer.step, backend="aot_eager")
    for optimizer.param_groups[0]["lr"] in (0.5, 0.25):
        step()
    assert "param_groups[0]['lr']" in bridge.received().roots()[-1]["pt2.recompile.reason"]


def test_pytorchs_own_message_and_its_stack_stay(bridge):
    with pytest.raises(RuntimeError):
        torch.compile(lambda x: x @ torch.ones(3, 3), backend="eager")(torch.ones(2, 2))
    message = bridge.received().roots()[0].events_named("exception")[0]["exception.message"]
    assert "a and b must have same reduction dim" in message
    assert f'File "{__file__}"' in message


@pytest.mark.parametrize("words", [[], ["--json"]])
def test_output_that_masks_something_says_how_to_unmask_it(tmp_path, words):
    def report(reason):
        log = Log().compile("0/0", 1)
        for version in range(1, 4):  # fewer values would be expected, and not shown
            log.compile(f"0/{version}", 1, reason=reason)
        return jobs.run([*jobs.CLI, "report", log.save(tmp_path / "job.log"), *words]).stdout

    assert "OTEL_PT2_REDACT=none" in report("0/0: key == 'sk-1'")
    assert "OTEL_PT2_REDACT" not in report("0/0: len(keys) == 1")


def test_a_key_that_was_masked_is_shown_once_traced_code_spells_it():
    def step(batch):
        return batch["mask"]

    redactor, guard = Redactor("values"), "L['batch']['mask'] is None"
    assert "mask" not in redactor.message(guard)
    redactor.spelled.add_code([step.__code__])
    assert redactor.message(guard) == guard
