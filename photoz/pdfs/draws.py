"""Random numbers that belong to a galaxy, whatever its row, chunk or shard."""

import numpy as np


def uniform_draws(ids: np.ndarray, seed: int) -> np.ndarray:
    """One number in (0, 1) for each id, fixed by the id and the seed."""
    state = _scramble(np.full(len(ids), seed % 2**64, np.uint64))
    if ids.dtype.kind in "iu":
        state = _scramble(state ^ ids.astype(np.uint64))
    else:
        # Padding is skipped, as the width of a text array depends on the other rows.
        for letters in ids.astype(str)[:, None].view(np.uint32).T:
            state = np.where(letters == 0, state, _scramble(state ^ letters))
    return ((state >> np.uint64(12)) + 0.5) / 2**52


def _scramble(state: np.ndarray) -> np.ndarray:
    """One step of the SplitMix64 generator."""
    state = state + np.uint64(0x9E3779B97F4A7C15)
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state ^ (state >> np.uint64(31))
