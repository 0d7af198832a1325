"""A message of a `TORCH_LOGS` artifact that the user asked for."""

from __future__ import annotations

from dataclasses import dataclass

from otel_pt2.model.compiles import Fact
from otel_pt2.model.redaction import Redactor
from otel_pt2.model.stored import stored


@dataclass(slots=True)
class Artifact(Fact):
    EVENT = "pt2.artifact"

    name: str = stored("pt2.artifact.name")
    message: str = stored("pt2.artifact.message")


def artifact_of(name: str, message: str, redactor: Redactor) -> Artifact:
    is_about_values = "guard" in name or name.startswith(("recompiles", "graph_breaks"))
    return Artifact(name, redactor.message(message, is_attached=not is_about_values))
