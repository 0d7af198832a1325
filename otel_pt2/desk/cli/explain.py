"""`otel-pt2 explain`: a rule's page, or the list of rules."""

import argparse
import difflib

from otel_pt2.shared.diagnose.rules import all_rules
from otel_pt2.shared.faults import BadInputError
from otel_pt2.shared.model.words import first_line, printable

_BY_ID = {rule.id: rule for rule in sorted(all_rules(), key=lambda rule: (rule.KIND, rule.id))}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("rule", nargs="?", metavar="RULE", help="an id, such as varying-shape")
    parser.add_argument(
        "--markdown", action="store_true", help="print all pages, as the manual has them"
    )


def execute(arguments: argparse.Namespace) -> int:
    if arguments.markdown:
        print(manual(), end="")
    elif arguments.rule is None:
        for name, rule in _BY_ID.items():
            print(f"{name:<24}{first_line(rule.page)}")
    elif found := _BY_ID.get(arguments.rule.removeprefix("rule.")):
        print(f"{found.id}: {found.page}")
    else:
        near = "".join(
            f"; is it {name}?" for name in difflib.get_close_matches(arguments.rule, _BY_ID, 1)
        )
        raise BadInputError(
            f"there is no rule {printable(arguments.rule)} (`otel-pt2 explain` lists them){near}"
        )
    return 0


def manual() -> str:
    head = (
        "# Rules\n\n<!-- Made by `otel-pt2 explain --markdown`. Edit the rules' files. -->\n\n"
        "Each rule recognises one mistake, or one thing that is by design. "
        "[Act on a finding](../findings.md) says\nwhat they give.\n\n"
        "| Rule | `kind` | Recognises |\n|---|---|---|\n"
    )
    rows = [f"| [{n}](#{n}) | `{r.KIND}` | {first_line(r.page)} |\n" for n, r in _BY_ID.items()]
    return "".join(
        [head, *rows, *(f"\n## {name}\n\n{rule.page}\n" for name, rule in _BY_ID.items())]
    )
