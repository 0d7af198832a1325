"""Jobs whose imports or stack are unusual."""

import sys

import pytest

from tests.support import jobs
from tests.support.telemetry import Telemetry


@pytest.mark.parametrize("file", ["triton/tools.py", "triton.py"])
def test_a_folder_or_a_module_of_the_jobs_that_is_named_triton(tmp_path, file):
    (tmp_path / file).parent.mkdir(exist_ok=True)
    (tmp_path / file).touch()
    source = f"""if True:
        import sys
        sys.path.append({str(jobs.ROOT)!r})
        from otel_pt2.job.autoload import enabled
        import triton
    """
    done = jobs.run([sys.executable, "-S", "-c", source], cwd=tmp_path)  # without the real one
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize("other_threads", [0, 1])
def test_a_finder_that_the_job_adds_to_the_list_it_kept(other_threads):
    source = f"""if True:
        import threading, otel_pt2
        from sys import meta_path

        class Finder:
            def find_spec(self, name, path, target=None):
                if name == "mine":
                    print("asked")

        for _ in range({other_threads}):
            threading.Thread(target=threading.Event().wait, daemon=True).start()
        before = len(meta_path)
        for _ in range(3):
            otel_pt2.instrument()
            otel_pt2.uninstrument()
        print(len(meta_path) - before)  # another thread may be walking the list
        otel_pt2.instrument()
        meta_path.append(Finder())
        import mine
    """
    assert jobs.run([sys.executable, "-c", source]).stdout.split() == [str(other_threads), "asked"]


@pytest.mark.slow
def test_a_first_compile_with_little_stack_left(tmp_path):
    source = """
        import inspect, sys, torch, otel_pt2

        def compile_with(frames, name):
            scope = {}
            exec(f"def {name}(x): return x + 1", scope)
            sys.setrecursionlimit(len(inspect.stack()) + frames)
            torch.compile(scope[name], backend="eager")(torch.ones(1))
            assert sys.getrecursionlimit() == len(inspect.stack()) + frames

        compile_with(1000, "without_the_bridge")  # PyTorch's own imports need more than ours
        otel_pt2.instrument()
        compile_with(90, "deep")
        compile_with(1000, "shallow")
    """
    env = {"OTEL_PT2_CAPTURE": tmp_path, "OTEL_PT2_EXIT_TIMEOUT": 30}
    done = jobs.run_python([jobs.script(tmp_path, source)], env, bridge=False)
    assert (done.returncode, done.stderr) == (0, "")
    names = [root.name for root in Telemetry.from_capture(tmp_path).roots("forward")]
    assert names == ["compile deep", "compile shallow"]
