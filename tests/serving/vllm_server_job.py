"""Several starts of a server, of vLLM's real parts: vllm_server_job.py FOLDER.

vLLM's own release serves nothing without a GPU. So each start makes a real config, and forks a
worker whose model is small and whose device is a stand-in. FOLDER has `starts.json`, and a cache.
"""

import json
import multiprocessing
import os
import sys
import time
from pathlib import Path
from unittest.mock import MagicMock, patch

import torch
from opentelemetry import trace
from vllm import config, plugins, tracing
from vllm.engine.arg_utils import AsyncEngineArgs
from vllm.entrypoints.launchers import launcher
from vllm.platforms import current_platform
from vllm.usage.usage_lib import UsageContext
from vllm.v1.worker.cpu.logprob import compute_token_logprobs
from vllm.v1.worker.gpu import model_runner
from vllm.v1.worker.worker_base import WorkerWrapperBase
from vllm_job import Small, run_model

FOLDER, FORKS = Path(sys.argv[1]), multiprocessing.get_context("fork")


class Worker:
    def init_device(self):
        pass

    def compile_or_warm_up_model(self):
        time.sleep(2.5)  # kernels warm up, for longer than OTEL_PT2_WARMUP_QUIET_SECONDS
        runner = MagicMock()
        runner.cudagraph_manager.needs_capture.side_effect = lambda: time.sleep(0.2)
        runner.model_state.supports_mm_inputs = False
        model_runner.GPUModelRunner.capture_model(runner)


def work(start, is_warm):
    tracing.maybe_init_worker_tracer("vllm.worker", "worker", "Worker")
    wrapper = WorkerWrapperBase()
    wrapper.worker = Worker()
    wrapper.vllm_config = config.VllmConfig(device_config=config.DeviceConfig("cpu"))
    wrapper.init_device()
    if start.get("dies"):
        Small.forward = lambda self, tokens: tokens.mix_up()
    tracing.instrument(span_name="Prepare")(run_model)()
    wrapper.compile_or_warm_up_model()
    is_warm.set()
    time.sleep(0.5)
    with torch.compiler.set_stance(force_backend="eager"):  # a request asks for logprobs
        compute_token_logprobs(torch.ones(2, 3), torch.ones(2, 1))
    if start.get("flag"):  # a real worker lives on until vLLM has sent its own spans
        trace.get_tracer_provider().force_flush()


def serve(start):
    os.environ.update(start["env"], OTEL_PT2_ENABLED="true")  # as late as a Ray worker gets them
    plugins.plugins_loaded = False
    plugins.load_general_plugins()
    flags = AsyncEngineArgs(model=str(FOLDER / "small-llama"), skip_tokenizer_init=True)
    flags.max_model_len, flags.hf_token = 128, "hunter2"
    with patch.object(current_platform, "device_type", "cpu"):
        flags.create_engine_config(UsageContext.OPENAI_API_SERVER)
    if address := start.get("flag"):
        tracing.init_tracer("vllm.llm_engine", address)
    worker = FORKS.Process(target=work, args=[start, is_warm := FORKS.Event()])
    worker.start()
    while worker.is_alive() and not is_warm.wait(0.05):
        pass
    if is_warm.is_set():
        launcher.serve_http(None, None).close()
    worker.join()


for name, start in json.loads((FOLDER / "starts.json").read_text()).items():
    launched, server = time.time(), FORKS.Process(target=serve, args=[start])
    server.start()
    server.join()
    print("LAUNCHED", json.dumps([name, launched, server.exitcode]), flush=True)
