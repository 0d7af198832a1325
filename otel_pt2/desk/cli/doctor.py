"""`otel-pt2 doctor`: the hooks, the job's id, the settings in force, and a probe of each signal."""

import argparse
import logging
import os
import re
from dataclasses import fields

from otel_pt2 import uninstrument
from otel_pt2.desk.doctor.backend import check_backends
from otel_pt2.desk.doctor.checks import Check, check_engines, check_job, check_variables
from otel_pt2.desk.doctor.pytorch import check_pytorch
from otel_pt2.shared import faults
from otel_pt2.shared.model.words import count
from otel_pt2.shared.settings import load_settings, sdk_disabled, variable_of


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--hooks", action="store_true", help="list each hook, and the names of PyTorch that it uses"
    )


def execute(arguments: argparse.Namespace) -> int:
    warnings: list[Check] = []

    def keep(record: logging.LogRecord) -> bool:
        warnings.append(Check("FAIL", record.getMessage().removeprefix("otel-pt2: ")))
        return False

    uninstrument()  # or a variable would have the test job reported as a real one
    faults.logger.addFilter(keep)
    try:
        settings, backends = _check_settings() + check_variables(), check_backends()
        sections = {"Settings": settings + warnings, "Backend": backends}
        pytorch = check_pytorch(lists_hooks=arguments.hooks)
        sections = {"PyTorch": pytorch + check_engines(), "Job": check_job(), **sections}
    finally:
        faults.logger.removeFilter(keep)
    for title, checks in sections.items():
        print(title)
        for level, text in checks:
            print(f"  {level:<4}  {text}")
    failed = sum(found.level == "FAIL" for checks in sections.values() for found in checks)
    print(f"\n{count(failed, 'check')} failed." if failed else "\nNo check failed.")
    return int(failed > 0)


def _check_settings() -> list[Check]:
    settings = load_settings()
    shown = {variable_of(field.name): getattr(settings, field.name) for field in fields(settings)}
    for name, value in sorted(os.environ.items()):
        if name.startswith("OTEL_"):
            shown.setdefault(name, _without_secrets(name, value))
    checks = [Check("ok", f"{name}={_as_variable(value)}") for name, value in shown.items()]
    if sdk_disabled():
        checks.append(Check("FAIL", "OTEL_SDK_DISABLED=true turns the bridge off"))
    return checks


def _as_variable(value: object) -> str:
    if type(value) is tuple:
        return ",".join(value)
    return "" if value is None else str(value)


def _without_secrets(name: str, value: str) -> str:
    if name.endswith("_HEADERS"):
        entries = (re.match(r"\s*([\w-]+)=[^=]", entry) for entry in value.split(","))
        return ",".join(f"{entry[1]}=<hidden>" if entry else "<hidden>" for entry in entries)
    if name.endswith("_ENDPOINT"):
        return re.sub(r"[^/@]*(?=@)|(?<=\?).*", "<hidden>", value)
    return value
