"""Turns a command into one that runs isolated."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from otel_pt2.desk.trial.files import places_named_in, remove
from otel_pt2.shared.faults import BadInputError
from otel_pt2.shared.model.words import printable

# Without these, libraries would retry for minutes.
OFFLINE = {"HF_HUB_OFFLINE": "1", "WANDB_MODE": "offline"}
_REMEDY = (
    "That needs Linux 5.13 or later, and the right to create user namespaces. Docker gives it with "
    "--security-opt seccomp=unconfined --security-opt apparmor=unconfined --security-opt "
    "systempaths=unconfined, and Ubuntu with sysctl "
    "kernel.apparmor_restrict_unprivileged_userns=0. Or else point the job away from all that you "
    "want to keep, and add --in-place."
)
_SIGNS = {
    "Value too large for defined data type": "It wrote to a file or folder of another owner or "
    "group, which an isolated run cannot always do",
    "Invalid cross-device link": "An isolated run cannot rename a folder that was there before",
    "Read-only file system": "It wrote to a place that could not be isolated, and is read-only",
}
_SIGNS_OF_NETWORK = ("Network is unreachable", "name resolution", "Connection refused", "offline")


class Sandbox:
    """Making one raises `BadInputError` if this machine does not allow it."""

    def __init__(
        self, command: Sequence[str], working_folder: Path, scratch: Path, *, has_network: bool
    ) -> None:
        if sys.platform != "linux":
            raise _refusal("this is not Linux")
        from otel_pt2.desk.trial.isolation.ownership import to_make_own

        self._scratch, self._has_network = scratch, has_network
        self._folders, self._files = to_make_own(places_named_in(command, working_folder))
        self.variables = {} if has_network else OFFLINE
        self._own = Path()
        subprocess.run(self.around([], [], {}), cwd=working_folder, check=False)
        self.end_run()

    def around(
        self, command: Sequence[str], shared: Sequence[Path], edited: Mapping[str, str]
    ) -> list[str]:
        """Its writes last only in `shared`. It sees each of `edited` as the file given for it."""
        from otel_pt2.desk.trial.isolation import enter

        self._own = own = Path(tempfile.mkdtemp(dir=self._scratch))
        (own / "layers").mkdir()
        (own / "said").mkdir()
        view = enter.View(
            os.getpid(),
            str(own / "layers"),
            str(own / "said" / "refusal"),
            self._has_network,
            [os.path.realpath(each) for each in (*shared, own / "said")],
            self._folders,
            {path: path for path in self._files} | dict(edited),
        )
        (own / "view").write_text(json.dumps(view))
        return [sys.executable, "-I", "-S", enter.__file__, str(own / "view"), *command]

    def end_run(self) -> None:
        """Throws away what it wrote."""
        said = "".join(path.read_text() for path in (self._own / "said").iterdir())
        remove(self._own)
        if said:
            raise _refusal(printable(said))

    def blame(self, last_words: str) -> str:
        """What to do about a failure that the isolation may have caused."""
        for sign, cause in _SIGNS.items():
            if sign in last_words:
                return f"{cause}: send the job's output to a new folder, or add --in-place."
        if not self._has_network and any(sign in last_words for sign in _SIGNS_OF_NETWORK):
            return "It had no network: download what it needs first, or add --network."
        return ""


def _refusal(cause: str) -> BadInputError:
    return BadInputError(f"try cannot run the job apart from your files ({cause}). {_REMEDY}")
