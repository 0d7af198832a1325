"""A backend whose every compile costs far more than a machine's noise."""

import time


def backend(graph, inputs):
    is_dynamic = any(type(each).__name__ == "SymInt" for each in inputs)
    end = time.thread_time() + (2 if is_dynamic else 0.3)
    while time.thread_time() < end:
        pass
    return graph
