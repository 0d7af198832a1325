"""Fetch the schemas that deploy/kubernetes is checked against, from their projects' Go modules."""

import hashlib
import json
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

from deploy.stack import StackError
from deploy.stack.binaries import cache_root


class Source(NamedTuple):
    module: str
    checksum: str  # as in a go.sum
    file: str

    @property
    def cached(self) -> Path:
        digest = hashlib.sha256(" ".join(self).encode()).hexdigest()[:12]
        return cache_root() / "schemas" / f"{digest}-{Path(self.file).name}"


SOURCES = {
    "Kubernetes": Source(
        "k8s.io/kubernetes@v1.37.3",
        "h1:pdZOIMZqh0tZRW6V/fkDfxMQqRdYKWM/IN5E26rfIk8=",
        "api/openapi-spec/swagger.json",
    ),
    "PrometheusRule": Source(
        "github.com/prometheus-operator/prometheus-operator@v0.93.0",
        "h1:AohlYJT+En8TmNpAcEUJ3GsaJTAqfEBwHmGTVpRm/Io=",
        "example/prometheus-operator-crd/monitoring.coreos.com_prometheusrules.yaml",
    ),
    "PyTorchJob": Source(
        "github.com/kubeflow/training-operator@v1.9.3",
        "h1:aaSHqskOtCY8Dn8sVd+l9p5XAczW6O0nYMPjVLAw/lc=",
        "manifests/base/crds/kubeflow.org_pytorchjobs.yaml",
    ),
    "TrainJob": Source(
        "github.com/kubeflow/trainer/v2@v2.0.0",
        "h1:mnQSR9iPKItxyUR8mq66XsmxqKNVHwr9YYOB7BTU9dU=",
        "manifests/base/crds/trainer.kubeflow.org_trainjobs.yaml",
    ),
    "JobSet": Source(
        "sigs.k8s.io/jobset@v0.12.0",
        "h1:YYPuV0px8Ongq/RXmJg6V0w2UC67aiR+rCMD06vhQQQ=",
        "config/components/crd/bases/jobset.x-k8s.io_jobsets.yaml",
    ),
    "RayJob": Source(
        "github.com/ray-project/kuberay/ray-operator@v1.8.0",
        "h1:SJHM2rJs9ldsfQBj1TDiYWchw3IZX20Ni4QOA0d2ZCE=",
        "config/crd/bases/ray.io_rayjobs.yaml",
    ),
    "k8s_attributes": Source(
        "github.com/open-telemetry/opentelemetry-collector-contrib"
        "/processor/k8sattributesprocessor@v1.4.1",
        "h1:/fLMd8aIkcCj26Rkh+9NwSrR/rc2Xy2r6My3jf5ZvVs=",
        "config.schema.yaml",
    ),
}


def find(name: str) -> Path:
    if not SOURCES[name].cached.exists():
        raise StackError(f"the schema of {name} is missing: run `scripts/stack install`")
    return SOURCES[name].cached


def install() -> None:
    """Fetch whatever the cache lacks."""
    for source in SOURCES.values():
        if not source.cached.exists():
            _fetch(source)


def _fetch(source: Source) -> None:
    if shutil.which("go") is None:
        raise StackError(f"cannot fetch {source.module}: `go` is not on PATH")
    source.cached.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=source.cached.parent) as scratch:
        command = ["go", "mod", "download", "-json", source.module]
        download = subprocess.run(command, cwd=scratch, capture_output=True, text=True, check=False)
        if download.returncode:
            raise StackError(f"cannot fetch {source.module}:\n{download.stdout}{download.stderr}")
        module = json.loads(download.stdout)
        if module["Sum"] != source.checksum:
            raise StackError(f"{source.module} has the checksum {module['Sum']}, not the known one")
        # Copied aside and then renamed: an interrupted copy must not look finished.
        copy = shutil.copyfile(Path(module["Dir"], source.file), Path(scratch, "schema"))
        copy.rename(source.cached)
