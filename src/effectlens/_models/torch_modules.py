"""The adapter for PyTorch's modules."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from effectlens._models.adapter import Adapter, Ask, on_link
from effectlens._types import Floats, Scale

# By the last operation. Any other leaves a margin.
_LINKS = {"Sigmoid": "logit", "Softmax": "logit", "Exp": "log", "Softplus": "softplus"}
_RESHAPING = ("View", "UnsafeView", "Squeeze", "Unsqueeze", "ReshapeAlias", "Select", "Slice", "ToCopy")


def module_adapter(module: Any, scale: Scale) -> Adapter:
    call = partial(_predict, module)

    def by_last_operation(ask: Ask, _: Floats) -> Adapter:
        link = _LINKS.get(ask(partial(_last_operation, module)))
        return Adapter(call, "margin") if link is None else on_link(call, link, module)

    return Adapter(call, revise=by_last_operation if scale == "link" else None)


def _predict(module: Any, table: Any) -> Any:
    import torch

    with _evaluating(module), torch.no_grad():
        # An Apple GPU has no float64.
        return module(_as_tensor(module, table)).cpu().double().numpy()


def _last_operation(module: Any, table: Any) -> str:
    """From the graph, since `forward` may end in a function that is no layer."""
    import torch

    with _evaluating(module), torch.enable_grad():
        node = module(_as_tensor(module, table).requires_grad_().clone()).grad_fn
    while (name := type(node).__name__.partition("Backward")[0]) in _RESHAPING:
        node = node.next_functions[0][0]
    return name


def _as_tensor(module: Any, table: Any) -> Any:
    import torch

    array = table.toarray() if hasattr(table, "toarray") else np.asarray(table)
    like = next(module.parameters(), torch.empty(0))
    return torch.tensor(np.ascontiguousarray(array, dtype=float), dtype=like.dtype, device=like.device)


@contextmanager
def _evaluating(module: Any) -> Iterator[None]:
    """Dropout and batch statistics would make a row's prediction depend on chance and on its batch."""
    training = [part for part in module.modules() if part.training]
    module.eval()
    try:
        yield
    finally:
        for part in training:
            part.training = True
