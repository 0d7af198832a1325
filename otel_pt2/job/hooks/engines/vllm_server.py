"""vLLM's start: the launch of a server, each worker's warm-up, and the moment that it is ready."""

import dataclasses
import re
from pathlib import PurePosixPath
from typing import Any

from otel_pt2.job.hooks.patching import Ending, Patches, Slot, Steps
from otel_pt2.job.hooks.recorder import Recorder
from otel_pt2.shared.model.engines import VLLM
from otel_pt2.shared.model.redaction import Redactor


def hook_launch(patches: Patches, recorder: Recorder, make_config: Slot) -> None:
    def observe(flags: Any, usage_context: Any = None, *args: Any, **kwargs: Any) -> Steps:
        if getattr(usage_context, "name", "") != "OPENAI_API_SERVER":
            return
        given = _given(flags)  # before vLLM fills in the rest
        if config := (yield):
            nodes, name = config.parallel_config, model_name(config.model_config.served_model_name)
            master = f"{nodes.master_addr}:{nodes.master_port}" if nodes.nnodes > 1 else ""
            recorder.startup.server_launched(VLLM.name, name, given, master)

    patches.surround(make_config, observe)


def model_name(served: str) -> str:
    """Only its last part, since Prometheus reads what is before a slash as a namespace."""
    in_hub_cache = re.search(r"--([^/]+?)/snapshots/", served)  # as with HF_HUB_OFFLINE
    return (
        in_hub_cache[1].rpartition("--")[2]
        if in_hub_cache
        else PurePosixPath(served.partition("?")[0]).name
    )


def _given(flags: Any) -> dict[str, str]:
    """The flags that have a plain value other than their default. A text may be a secret."""
    found, redactor = {}, Redactor("values")
    for flag in dataclasses.fields(flags):
        value = getattr(flags, flag.name)
        if isinstance(value, int | float | str) and value != flag.default:
            shown = redactor.setting(value) if isinstance(value, str) else str(value)
            found[f"--{flag.name.replace('_', '-')}"] = shown
    return found


def hook_ready(patches: Patches, recorder: Recorder, serve: Slot) -> None:
    patches.observe(serve, lambda *args, **kwargs: recorder.startup.server_ready())


def hook_warmup(patches: Patches, recorder: Recorder, init_device: Slot) -> None:
    """Each platform has a class of worker, which is known only once there is one."""

    def note_end(ending: Ending, /, *args: Any, **kwargs: Any) -> None:
        if ending.returned:
            recorder.startup.end_warmup()

    def note_start(wrapper: Any, *args: Any, **kwargs: Any) -> None:
        patches.observe_end(Slot(type(wrapper.worker), "compile_or_warm_up_model"), note_end)
        recorder.startup.begin_warmup()

    patches.observe(init_device, note_start)
