"""Checks, on any device, the conditions for capturing a function as a CUDA graph."""

import torch
from torch.overrides import TorchFunctionMode

# These read a tensor's value on the host, produce a shape that depends on values, or copy host data to the device.
SYNCHRONIZING_FUNCTIONS = {
    *("item", "tolist", "numpy", "cpu", "__bool__", "__float__", "__int__", "__index__", "__array__", "equal"),
    *("nonzero", "masked_select", "unique", "tensor", "new_tensor", "as_tensor"),
}


def describe_argument(value):
    if isinstance(value, torch.Tensor):
        return (tuple(value.shape), value.dtype)
    if isinstance(value, list | tuple):
        return tuple(describe_argument(item) for item in value)
    if isinstance(value, dict):
        return describe_argument(list(value.items()))
    return repr(value) if isinstance(value, int | float | str | slice | torch.dtype | None) else type(value)


class CallTrace(TorchFunctionMode):
    """Records each torch call with its shapes and constants, and fails on one that would wait for the device."""

    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name = getattr(function, "__name__", "")
        assert name not in SYNCHRONIZING_FUNCTIONS, f"{name} synchronizes with the host"
        if name in ("__getitem__", "__setitem__"):
            for index in args[1] if isinstance(args[1], tuple) else [args[1]]:
                assert not isinstance(index, list), "a list index is copied from the host"
                assert getattr(index, "dtype", None) != torch.bool, "a boolean index synchronizes with the host"
        if name != "__get__":
            self.calls.append((name, describe_argument(args), describe_argument(kwargs)))
        return function(*args, **(kwargs or {}))
