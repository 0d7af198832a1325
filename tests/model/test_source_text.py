"""What is left of a line of source."""

import pytest

from otel_pt2.shared.model.source_text import SourceFile, masked_alone

HIDDEN = "'<redacted>'"


@pytest.mark.parametrize(
    ("line", "masked"),
    [
        ("y = x + 1  # a comment", "y = x + 1"),
        ("a if b else'text'", f"a if b else{HIDDEN}"),
        ("print(f'{x} and {y!r:>{width}}', b'text')", f"print({HIDDEN}, {HIDDEN})"),
        ("é = 'é' + 'text' + é", f"é = {HIDDEN} + {HIDDEN} + é"),
        ("batch['ids'], batch.get('mask', 'text')", f"batch['ids'], batch.get('mask', {HIDDEN})"),
        ("return ['text']", f"return [{HIDDEN}]"),
        ("if word == 'text': pass", f"if word == {HIDDEN}: pass"),
        ("if 'text' in prompt:", f"if {HIDDEN} in prompt:"),
        ("compile(f, backend='eager', mode='mine')", f"compile(f, backend='eager', mode={HIDDEN})"),
        ("rate=0.1, name='text'), other(", f"rate=0.1, name={HIDDEN}), other("),
    ],
)
def test_a_line_is_the_same_in_its_file_and_alone(line, masked):
    assert SourceFile([f"{line}\n"]).masked(1).text == masked_alone(line).text == masked


def test_a_string_of_several_lines_is_masked_on_each():
    file = SourceFile('x = f("""one\ntwo\nthree""", {"key": 1})\ny = 2\n'.splitlines(True))
    lines = [file.masked(number).text for number in range(1, 5)]
    assert lines == [f"x = f({HIDDEN}", HIDDEN, f'{HIDDEN}, {{"key": 1}})', "y = 2"]


@pytest.mark.parametrize(
    "rest", ["y = 'open\n", 'y = """open\n', "y = '" + "a" * 200_000 + "'\n"], ids=len
)
def test_nothing_is_shown_from_where_a_file_cannot_be_read(rest):
    file = SourceFile(["x = 1\n", rest, "z = 2\n"])
    assert [file.masked(number).text for number in (3, 2, 1)] == ["", "", "x = 1"]
