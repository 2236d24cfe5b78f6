"""What every numba kernel shares: its options, and an exp and a log that vectorise."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np

from photoz.core.kernel_cache import cache_folder

# NaN and infinity keep their meaning, but arithmetic may be regrouped: np.isfinite(a + b), which
# numba computes from x - x, is then always true. Use np.isnan, or compare with infinity.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"contract", "reassoc", "nsz", "arcp"},
}


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a serial function that releases the GIL, and keep it on disk if that is possible.

    A kernel checks no bounds, and is compiled once for each layout of the arrays that it is given.
    By convention it writes its results into arrays that the caller has made.
    """
    folder, usual = cache_folder(function.__module__), numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(folder)  # numba reads this as it wraps the function, and no later
    try:
        return numba.njit(cache=folder is not None, **_OPTIONS)(function)
    finally:
        numba.config.CACHE_DIR = usual


def inline(function: Callable[..., Any]) -> Any:
    """Compile a helper into the kernels that call it.

    One that regroups float arithmetic must not be a `kernel`: numba would run one copy of it when
    freshly compiled and another from its cache, and the two may round differently.
    """
    return numba.njit(forceinline=True, **_OPTIONS)(function)


single = np.float32

GAUSSIAN_PEAK = 0.3989422804  # 1 / sqrt(2 pi)


@inline
def exp(x: float) -> np.float32:
    """e**x in float32, to 1e-5. The C library's would stop the loop around it from vectorising.

    It is 2**n times a series for 2**f, where x / ln 2 = n + f and abs(f) <= 1/2. The result is held
    between 2**-100 and 2**100.
    """
    power = min(max(single(x) * single(1.442695041), single(-100)), single(100))
    whole = np.floor(power + single(0.5))
    part = power - whole
    series = single(0.0096181291) + part * single(0.0013333558)
    series = single(0.2402265070) + part * (single(0.0555041087) + part * series)
    series = single(1) + part * (single(0.6931471806) + part * series)
    return series * np.int32((np.int32(whole) + np.int32(127)) << np.int32(23)).view(np.float32)


@inline
def log(x: float) -> np.float32:
    """ln(x) in float32, to 1e-6, for positive x.

    With x = m 2**n and m near 1, it is n ln 2 plus the series of 2 atanh((m - 1) / (m + 1)).
    """
    bits = single(x).view(np.int32)
    exponent = np.int32(np.int32(bits - np.int32(0x3F3504F3)) >> np.int32(23))
    mantissa = np.int32(bits - np.int32(exponent << np.int32(23))).view(np.float32)
    ratio = (mantissa - single(1)) / (mantissa + single(1))
    square = ratio * ratio
    series = single(2) + square * (single(2 / 3) + square * (single(0.4) + square * single(2 / 7)))
    return ratio * series + single(exponent) * single(0.6931471806)


@inline
def tail_over_density(pull: Any) -> Any:
    """A unit Gaussian's mass beyond a pull of 0 or more, over its density there (Mills's ratio).

    It takes a number or a vector. The polynomial is Abramowitz & Stegun's 26.2.17, and gives the
    mass to 1e-7.
    """
    t = single(1) / (single(1) + single(0.2316419) * pull)
    series = single(1.781477937) + t * (single(-1.821255978) + t * single(1.330274429))
    return t * (single(0.319381530) + t * (single(-0.356563782) + t * series))
