"""One type for a column whose chunks or tiles came with several."""

from collections.abc import Sequence

import numpy as np

from photoz.errors import InputError


def common_type(dtypes: Sequence[np.dtype]) -> np.dtype:
    """The type for all. Signed and unsigned integers become unsigned, where numpy gives floats."""
    common = np.result_type(*dtypes)
    if common.kind == "f" and all(dtype.kind in "iu" for dtype in dtypes):
        return np.dtype(np.uint64)
    return common


def convert(name: str, values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """A column in a type from `common_type`, or an error if any value would change."""
    converted = values.astype(dtype, copy=False)
    if values.dtype.kind in "iu" and dtype.kind in "uf" and values.dtype != dtype:
        with np.errstate(invalid="ignore"):
            changed = (converted.astype(values.dtype) != values) | ((converted < 0) != (values < 0))
        if changed.any():
            raise InputError(
                f"Column {name!r} is {dtype} in some rows, which cannot hold the "
                f"{values[changed][0]} of another: give it one type in all the input files."
            )
    return converted
