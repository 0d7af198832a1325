import pytest

from otel_pt2.shared import faults
from tests.support.sender import Sender


@pytest.fixture
def connect(clean_process, monkeypatch):
    """`connect(variables)` is a `Sender` to wherever those variables say."""
    senders = []

    def connect(variables, **options):
        for name, value in variables.items():
            monkeypatch.setenv(name, str(value))
        senders.append(Sender(**options))
        return senders[-1]

    yield connect
    for sender in senders:
        sender.delivery.close()
    assert not faults.errors
