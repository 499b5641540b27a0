"""`torch.onnx.export` on its own, without the help that `fedgraph export` gives it."""

import pytest
import torch

from fedgraph.nn import dct, idct


class Filter(torch.nn.Module):
    def forward(self, x):
        return idct(dct(x).relu())


@pytest.mark.slow
def test_the_cosine_transforms_export():
    x, model = torch.randn(3, 25), Filter().eval()
    (found,) = torch.onnx.export(model, (x,), optimize=False, verbose=False)(x)
    torch.testing.assert_close(found, model(x), atol=1e-4, rtol=0)
