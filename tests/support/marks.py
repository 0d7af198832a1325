import pytest


def thorough_except(values, *everyday, name=str):
    """Parameters, of which only those with these names run without `--all`."""
    assert set(everyday) <= set(map(name, values))
    marks = {True: (), False: pytest.mark.thorough}
    return [
        pytest.param(each, id=name(each), marks=marks[name(each) in everyday]) for each in values
    ]
