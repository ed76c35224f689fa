"""The 16-bit floats, which kernels store and do not compute in."""

import ml_dtypes
import numpy as np

BFLOAT16 = np.dtype(ml_dtypes.bfloat16)
"""To NumPy it is of kind V, and not a float."""


def is_real(dtype: np.dtype) -> bool:
    return dtype.kind == "f" or dtype == BFLOAT16


def working_dtype(dtype: np.dtype) -> np.dtype:
    """What arithmetic on `dtype` is done in."""
    return np.dtype(np.float32) if is_real(dtype) and dtype.itemsize == 2 else dtype


def name_in_kernels(dtype: np.dtype) -> str:
    """Switches let the built-in kernels for bytes read booleans, and those for float16 bfloat16."""
    return {"bool": "uint8", "bfloat16": "float16"}.get(dtype.name, dtype.name)
