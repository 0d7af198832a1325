"""What `otel_pt2.pth` imports at Python's start when `OTEL_PT2_ENABLED` is true.

It only waits for the compiler's import, since most processes never get that far.
"""

import os
import sys

from otel_pt2.shared.import_watch import CompilerWatch

_FIRST_PID = os.getpid()


def _start() -> None:
    try:
        from otel_pt2.job import bridge
    except ImportError as error:  # the job has put another copy on its path, or removed this one
        if sys.stderr is not None:
            print(f"otel-pt2: the bridge is off in this process: {error}", file=sys.stderr)
    else:
        bridge.instrument_unless_the_job_did(_FIRST_PID)


CompilerWatch(_start).start()
