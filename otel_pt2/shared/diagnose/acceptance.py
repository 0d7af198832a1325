"""The findings that the user has accepted, by a comment in the source or by a list of names."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

from otel_pt2.shared.diagnose.rules import all_rules
from otel_pt2.shared.model.code import SourceLine
from otel_pt2.shared.model.findings import TO_ACT_ON, Finding
from otel_pt2.shared.model.source_text import SourceFiles, lines_of
from otel_pt2.shared.model.spans import clean_text

_COMMENT = re.compile(r"# ?otel-pt2: ?accept\[([^\]]{1,400})\](.*)")
_FINGERPRINT = re.compile(r"[0-9a-f]{12}")


def unknown_names(names: Iterable[str]) -> list[str]:
    named = (name for name in names if not _FINGERPRINT.fullmatch(name))
    return [name for name in named if not any(name == rule.id for rule in all_rules())]


class Acceptance:
    """`recorded` has the reason for each fingerprint that the job itself sent as accepted."""

    def __init__(self, names: Collection[str], recorded: Mapping[str, str] | None = None) -> None:
        self._names, self._recorded = names, recorded or {}
        self._files = SourceFiles()

    def applied(self, finding: Finding) -> Finding:
        if finding.verdict not in TO_ACT_ON or not (reason := self._reason(finding)):
            return finding
        return replace(finding, verdict="accepted", accepted_because=reason, saving=None)

    def _reason(self, finding: Finding) -> str:
        own = finding.rule, finding.fingerprint
        for comment in filter(None, map(_COMMENT.search, self._comments(finding.line))):
            if any(name.strip() in own for name in comment[1].split(",")):
                return clean_text(comment[2].strip(), 200) or "its comment gives no reason"
        listed = (f"{name} is on the list to accept" for name in own if name in self._names)
        return self._recorded.get(finding.fingerprint) or next(listed, "")

    def _comments(self, line: SourceLine) -> list[str]:
        """The line's own, and one that has the line above to itself."""
        number = line.line
        near = lines_of(line.file)[max(number - 2, 0) : number] if line.file.strip() else []
        if not any("otel-pt2" in text for text in near):
            return []
        source = self._files.file(line.file)
        masked = source.masked(number).text.strip()
        # The file may have been edited since the run.
        if line.text and not (line.text in near[-1] or clean_text(masked, 200) == line.text):
            return []
        above = [] if source.masked(number - 1).text.strip() else [source.comment(number - 1)]
        return [source.comment(number), *above]
