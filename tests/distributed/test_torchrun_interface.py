"""Which network interface the ranks of a torchrun job listen on."""

import pytest
from torch.distributed import HashStore

from fedgraph.distributed import torchrun


@pytest.mark.parametrize(
    ("rank", "local_ranks", "chosen", "interface", "warnings"),
    [
        pytest.param(0, 2, "", "127.0.0.1", 1, id="two nodes"),
        pytest.param(1, 2, "", "127.0.0.1", 0, id="another rank"),
        pytest.param(0, 2, "eth0,eth1", "eth0", 0, id="a named interface"),
        pytest.param(0, 4, "", "127.0.0.1", 0, id="one node"),
    ],
)
def test_rank_0_warns_once_if_other_nodes_cannot_reach_it(
    monkeypatch, caplog, rank, local_ranks, chosen, interface, warnings
):
    # Debian's /etc/hosts gives a machine's own name this address.
    monkeypatch.setenv("MASTER_ADDR", "127.0.1.1")
    monkeypatch.setenv("MASTER_PORT", "29500")
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", chosen)
    monkeypatch.setattr(torchrun, "_store", HashStore)
    job = torchrun.TorchrunJob(rank, ranks=4, local_rank=rank, local_ranks=local_ranks, run_number=0)
    assert {job.rendezvous(other).interface for other in (1, 2, 3)} == {interface}
    assert caplog.text.count("GLOO_SOCKET_IFNAME") == warnings
