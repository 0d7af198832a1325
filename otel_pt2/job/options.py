"""What one call of `instrument()` asked for."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

from otel_pt2.shared.settings import Settings, load_settings

# What `otel-pt2 run` tells the processes under it.
RUN_FOLDER = "_OTEL_PT2_RUN_FOLDER"  # for a capture, if spans have nowhere else to go
RUN_ID = "_OTEL_PT2_RUN_ID"
ALREADY_SAID = "_OTEL_PT2_ALREADY_SAID"  # the warnings that it has given for all of them
# From `otel-pt2 try`: capture there and send nothing, whatever the job's own code asks for.
CAPTURE_ONLY = "_OTEL_PT2_CAPTURE_ONLY"

_PROVIDER_METHODS = {
    "tracer_provider": "get_tracer",
    "meter_provider": "get_meter",
    "logger_provider": "get_logger",
}


@dataclass(frozen=True)
class Options:
    settings: Settings
    tracer_provider: Any = None
    meter_provider: Any = None
    logger_provider: Any = None
    api_only: bool = False
    capture_only: bool = False

    @property
    def run_folder(self) -> str | None:
        return None if self.api_only else os.environ.get(RUN_FOLDER)


def options_from(keywords: Mapping[str, Any], *, api_only: bool = False) -> Options:
    known = {*_PROVIDER_METHODS, *(setting.name for setting in fields(Settings))}
    if unknown := sorted(keywords.keys() - known):
        raise TypeError(f"instrument() got an unexpected keyword argument {unknown[0]!r}")
    providers: dict[str, Any] = {name: keywords.get(name) for name in _PROVIDER_METHODS}
    for name, provider in providers.items():
        if provider is not None and not hasattr(provider, _PROVIDER_METHODS[name]):
            raise TypeError(f"{name} must be a provider, not a {type(provider).__name__}")
    if folder := os.environ.get(CAPTURE_ONLY):
        return Options(load_settings({**keywords, "capture": folder}), capture_only=True)
    return Options(load_settings(keywords), **providers, api_only=api_only)
