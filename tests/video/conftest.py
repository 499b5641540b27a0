import socket

import pytest


@pytest.fixture(scope="module")
def offline():
    pytest.importorskip("mediapipe", reason="run it with `make test-video`")
    with pytest.MonkeyPatch.context() as patch:
        for owner, name in ((socket, "getaddrinfo"), (socket.socket, "connect")):
            patch.setattr(owner, name, lambda *_, **__: pytest.fail("Extraction used the network."))
        yield
