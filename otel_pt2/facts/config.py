"""The compiler's settings, on the first root that has them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from otel_pt2.facts.parsing import Draft, Parser
from otel_pt2.model import names
from otel_pt2.model.compiles import Fact
from otel_pt2.model.redaction import Redactor
from otel_pt2.model.spans import clean_text
from otel_pt2.model.stored import stored_under

MAX_DIGESTS = 256


@dataclass(slots=True)
class ChangedSettings(Fact):
    EVENT = "pt2.config"

    # The digest, and such as "inductor.max_autotune" or "env.TORCHINDUCTOR_FREEZING".
    values: Mapping[str, Any] = stored_under("")


def shown_settings(settings: Mapping[str, Any], redactor: Redactor) -> dict[str, Any]:
    def shown(name: str, value: Any) -> Any:
        is_number = not isinstance(value, str) or (name.startswith("env.") and value.isdecimal())
        return value if is_number else redactor.setting(value)

    return {clean_text(name, 128): shown(name, value) for name, value in settings.items()}


class ConfigParser(Parser):
    def __init__(self) -> None:
        self._digests: set[str] = set()

    def finish(self, draft: Draft) -> None:
        if draft.config is None or draft.config.digest in self._digests:
            return
        if len(self._digests) >= MAX_DIGESTS:
            self._digests.clear()
        self._digests.add(draft.config.digest)
        shown = shown_settings(draft.config.settings, draft.redactor)
        values = {names.CONFIG_DIGEST: draft.config.digest, **shown}
        draft.facts.append(ChangedSettings(values, time_ns=draft.compile.root.start_ns))
