"""The resource of the telemetry that the bridge sends itself."""

import os
import sys
import uuid

from opentelemetry.sdk import version
from opentelemetry.sdk.resources import OTELResourceDetector, Resource

from otel_pt2.shared.faults import count_error
from otel_pt2.shared.model import names
from otel_pt2.shared.model.spans import Attributes, clean_attributes, clean_text


def build_resource(own: Attributes) -> Attributes:
    """The SDK's defaults, then `own`, then what the standard variables say."""
    chosen = dict(OTELResourceDetector().detect().attributes)
    instance = str(own.get(names.SERVICE_INSTANCE_ID) or uuid.uuid4())
    # All processes of a pod inherit the one that is given, and would write one series.
    given = chosen.get(names.SERVICE_INSTANCE_ID)
    chosen[names.SERVICE_INSTANCE_ID] = f"{given}-{instance[:8]}" if given else instance
    if names.JOB_ID in own:  # it must be the one on the spans and the points
        chosen.pop(names.JOB_ID, None)
    # Where it can be avoided, `Resource.create` is: it starts threads, which would take signals.
    defaults: Attributes = {
        "telemetry.sdk.language": "python",
        "telemetry.sdk.name": "opentelemetry",
        "telemetry.sdk.version": version.__version__,
        names.SERVICE_NAME: f"unknown_service:{os.path.basename(sys.executable or 'python')}",
    }
    if os.environ.get("OTEL_EXPERIMENTAL_RESOURCE_DETECTORS"):
        try:
            defaults.update(clean_attributes(Resource.create().attributes))
        except RuntimeError as error:  # Python starts no thread once it is shutting down
            count_error("resource", error)
    merged = {**defaults, **own, **chosen}
    return clean_attributes({clean_text(key): value for key, value in merged.items()})


class NotForChildren:
    def _handle_fork(self) -> None:
        """The SDK would start threads in every forked child, which drops this provider anyway."""
