"""deploy/kubernetes, against the schemas that Kubernetes and each operator publish."""

import copy
import functools
import json
import re
import subprocess

import pytest
import yaml
from jsonschema import Draft7Validator

from deploy.prometheus.generate_rules import KUBERNETES_RULES, RULES, render_for_kubernetes
from deploy.stack import DEPLOY, REPOSITORY, StackError, schemas
from otel_pt2.desk.backend.thresholds import Thresholds

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("kubernetes")]

FOLDER = DEPLOY / "kubernetes"
ATTRIBUTES = FOLDER / "collector-attributes.yaml"
MANIFESTS = {
    "vLLM" if path.stem == "deployment" else manifest["kind"]: manifest
    for path in sorted(set(FOLDER.rglob("*.yaml")) - {ATTRIBUTES})
    for manifest in yaml.safe_load_all(path.read_text())
}
JOBS = ["PyTorchJob", "TrainJob", "JobSet", "RayJob", "vLLM"]


def nodes(tree):
    if isinstance(tree, dict):
        yield tree
    for child in (
        tree.values() if isinstance(tree, dict) else tree if isinstance(tree, list) else ()
    ):
        yield from nodes(child)


@functools.cache
def published(name):
    """As strict as `kubectl apply`, which refuses a field that it does not know."""
    try:
        path = schemas.find(name)
    except StackError as error:
        pytest.skip(str(error))
    text = path.read_text()
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    schema = json.loads(text) if path.suffix == ".json" else yaml.load(text, loader)
    for node in nodes(schema):
        if node.get("format") == "int-or-string":
            node["type"] = ["integer", "string"]
        if node.get("type") == "object" and "properties" in node:
            node.setdefault("additionalProperties", "x-kubernetes-preserve-unknown-fields" in node)
    return schema


def schema_of(manifest):
    group, _, version = manifest["apiVersion"].rpartition("/")
    if manifest["kind"] in schemas.SOURCES:
        custom = published(manifest["kind"])["spec"]
        (served,) = (each for each in custom["versions"] if each["name"] == version)
        assert (custom["group"], served["served"]) == (group, True)
        return served["schema"]["openAPIV3Schema"]
    known = published("Kubernetes")["definitions"]
    wanted = {"group": group, "version": version, "kind": manifest["kind"]}
    (schema,) = (
        s for s in known.values() if wanted in s.get("x-kubernetes-group-version-kind", ())
    )
    return {**schema, "definitions": known}


def errors(schema, document):
    return [error.message for error in Draft7Validator(schema).iter_errors(document)]


def test_every_kind_is_there():
    assert {*JOBS, "PrometheusRule", "Deployment"} <= MANIFESTS.keys()


@pytest.mark.parametrize("kind", MANIFESTS)
def test_manifest_fits_its_schema(kind):
    assert errors(schema_of(MANIFESTS[kind]), MANIFESTS[kind]) == []


@pytest.mark.parametrize("kind", [*JOBS, "Deployment"])
def test_the_schema_refuses_a_misspelt_field(kind):
    manifest = copy.deepcopy(MANIFESTS[kind])
    container = next(node for node in nodes(manifest) if "image" in node)
    container["envs"] = container.pop("env")
    assert "'envs' was unexpected" in errors(schema_of(manifest), manifest)[0]


@pytest.mark.parametrize("kind", JOBS)
def test_every_container_turns_the_bridge_on_and_reaches_the_collector(kind):
    service = MANIFESTS["Service"]
    host = "{name}.{namespace}".format(**service["metadata"])
    endpoints = [f"http://{host}:{each['port']}" for each in service["spec"]["ports"]]
    for container in (node for node in nodes(MANIFESTS[kind]) if "image" in node):
        variables = {}
        for variable in container["env"]:
            value = variable.get("value", "")
            # Kubernetes fills in only the variables that come earlier in the list.
            assert set(re.findall(r"\$\((\w+)\)", value)) <= variables.keys()
            variables[variable["name"]] = value
        assert variables["OTEL_PT2_ENABLED"] == "true"
        assert variables["OTEL_EXPORTER_OTLP_ENDPOINT"] in endpoints


def test_the_prometheus_rule_holds_the_shipped_rules():
    assert KUBERNETES_RULES.read_text() == render_for_kubernetes(Thresholds.load())
    assert MANIFESTS["PrometheusRule"]["spec"] == yaml.safe_load(RULES.read_text())


def test_the_attributes_processor_fits_its_schema():
    schema = copy.deepcopy(published("k8s_attributes"))
    del schema["allOf"]  # how to reach the API server, which the config leaves at its default
    for node in nodes(schema):
        if "$ref" in node:
            node["$ref"] = f"#/$defs/{node['$ref']}"
    settings = yaml.safe_load(ATTRIBUTES.read_text())["processors"]["k8s_attributes"]
    assert errors(schema, settings) == []
    assert errors(schema, settings | {"extract": {"label": []}})


def test_the_collector_accepts_the_rest_of_what_the_deployment_gives_it(built, tmp_path):
    """The stack's build lacks k8s_attributes, so another processor takes its place."""
    overlay = yaml.safe_load(ATTRIBUTES.read_text().replace("k8s_attributes", "memory_limiter/2"))
    overlay["processors"]["memory_limiter/2"] = {"check_interval": "1s", "limit_mib": 100}
    (tmp_path / ATTRIBUTES.name).write_text(yaml.safe_dump(overlay))
    (tmp_path / "collector-config.yaml").symlink_to(REPOSITORY / "collector-config.yaml")
    (container,) = MANIFESTS["Deployment"]["spec"]["template"]["spec"]["containers"]
    (mount,) = container["volumeMounts"]
    arguments = [each.replace(mount["mountPath"], str(tmp_path)) for each in container["args"]]
    validation = subprocess.run(
        [built["otelcol"], "validate", *arguments],
        env={each["name"]: each["value"] for each in container["env"]},
        capture_output=True,
        text=True,
        check=False,
    )
    assert validation.returncode == 0, validation.stderr
