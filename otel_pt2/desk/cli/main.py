"""The `otel-pt2` command."""

import argparse
import importlib
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from otel_pt2 import __version__
from otel_pt2.shared.faults import BadInputError

COMMANDS = {
    "run": "run a command with the bridge on in every Python process under it",
    "try": "run the findings' fixes on a job, and keep those that pay",
    "demo": "compile a small model with the bridge on",
    "doctor": "check PyTorch's hooks, the settings and the way to the backend",
    "replay": "send TORCH_TRACE logs or captures over OTLP",
    "fetch": "bring a whole run from Jaeger or Tempo, as a capture",
    "report": "summarise captures or TORCH_TRACE logs",
    "diff": "compare two runs",
    "explain": "show a rule's page, or list the rules",
    "init-backend": "write the Collector's config, the alert rules and the dashboards",
}
_MODULES = {"try": "trial", "init-backend": "init_backend"}  # these cannot be imported


class _CommandLine(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message} (see {self.prog} --help)\n")


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    parser = _CommandLine(prog="otel-pt2", description="OpenTelemetry for PyTorch's compiler.")
    parser.add_argument("--version", action="version", version=f"otel-pt2 {__version__}")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        subparser = commands.add_parser(name, help=summary, description=summary)
        if words[:1] == [name]:  # only the chosen command pays for its imports
            if name in ("try", "demo") and os.name != "posix":
                parser.error(f"{name} needs Linux or macOS")
            module = importlib.import_module(f"otel_pt2.desk.cli.{_MODULES.get(name, name)}")
            module.add_arguments(subparser)
            subparser.set_defaults(execute=module.execute)
    arguments = parser.parse_args(words)
    try:
        return int(arguments.execute(arguments))
    except BadInputError as error:
        print(f"otel-pt2: {error}", file=sys.stderr)
        return 2
    except FileNotFoundError as error:
        if error.filename:
            raise
        print("otel-pt2: the working folder is gone: change to another", file=sys.stderr)
        return 2
    except MemoryError:
        print("otel-pt2: the input does not fit in memory: name fewer files", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # the reader of stdout, such as `head`, has left
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
