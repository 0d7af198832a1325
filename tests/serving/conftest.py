def pytest_collection_modifyitems(config, items):
    """vLLM pins its own PyTorch, so its tests have an environment of their own."""
    if "vllm" not in config.option.markexpr:
        items[:] = [item for item in items if not item.get_closest_marker("vllm")]
