"""Build the servers from the Go modules in deploy/go, into a cache outside the repository."""

import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from deploy.stack import DEPLOY, StackError

MODULE_OF = {
    "otelcol": "collector",
    "jaeger": "jaeger",
    "prometheus": "prometheus",
    "promtool": "prometheus",
}
# Prometheus's cloud service discovery is unused here and slow to compile.
BUILD_ARGUMENTS = {
    "collector": ["."],
    "jaeger": ["tool"],
    "prometheus": ["-tags=remove_all_sd", "tool"],
}


def cache_root() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "otel-pt2"


def find(program: str) -> Path:
    if program == "alertmanager":  # not built here; Debian's has the second name
        if found := shutil.which(program) or shutil.which("prometheus-alertmanager"):
            return Path(found)
        raise StackError("alertmanager is not on PATH: install prometheus-alertmanager")
    path = _cache_folder(MODULE_OF[program]) / program
    if not path.exists():
        raise StackError(f"{program} is not built: run `scripts/stack install`, which needs Go")
    return path


def install() -> None:
    """Build whatever the cache lacks."""
    for module in BUILD_ARGUMENTS:
        folder = _cache_folder(module)
        if not folder.exists():
            _build(module, folder)


def _cache_folder(module: str) -> Path:
    """Named after the module's files, so that a changed version is built anew."""
    digest = hashlib.sha256(" ".join(BUILD_ARGUMENTS[module]).encode())
    for source in sorted((DEPLOY / "go" / module).glob("*go*")):
        digest.update(source.read_bytes())
    return cache_root() / f"{module}-{digest.hexdigest()[:12]}"


def _build(module: str, folder: Path) -> None:
    go = shutil.which("go")
    if go is None:
        raise StackError(f"cannot build {module}: `go` is not on PATH; install Go 1.26 or newer")
    print(f"Building {module} into {folder}. All three take 25 CPU-minutes.", file=sys.stderr)
    folder.parent.mkdir(parents=True, exist_ok=True)
    # Built aside and then renamed: an interrupted build must not look finished.
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        output = Path(scratch) / "bin"
        build = subprocess.run(
            [go, "build", "-ldflags=-s -w", "-o", f"{output}/", *BUILD_ARGUMENTS[module]],
            cwd=DEPLOY / "go" / module,
            env={**os.environ, "CGO_ENABLED": "0"},
            check=False,
        )
        if build.returncode:
            raise StackError(f"`go build` failed in deploy/go/{module}; its message is above")
        if not folder.exists():
            output.rename(folder)
