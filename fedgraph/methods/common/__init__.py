"""Parts that several methods share."""

from fedgraph.methods.common.heads import tensor_names_in, with_fitted_head
from fedgraph.methods.common.partly_personal import PartlyPersonal
from fedgraph.methods.common.reply_buffer import buffered
from fedgraph.methods.common.steps import effective_steps, moved_towards

__all__ = [
    "PartlyPersonal",
    "buffered",
    "effective_steps",
    "moved_towards",
    "tensor_names_in",
    "with_fitted_head",
]
