"""Fair samples of rows, and random numbers that belong to a galaxy whatever its row or chunk."""

import numpy as np

from photoz.core.tables import Columns, join_tables, take_rows


def uniform_draws(ids: np.ndarray, seed: int) -> np.ndarray:
    """One number in (0, 1) for each id, fixed by the id and the seed.

    A hash stands in for a random generator, so a galaxy gets the same number in any chunk or shard.

    Args:
        ids: Integers or text, (rows,).
        seed: Any integer.
    """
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


def random_rows(total: int, count: int) -> np.ndarray:
    """At most `count` of `total` rows, in order, the same ones every time."""
    return np.sort(np.random.default_rng(0).choice(total, min(total, count), replace=False))


def weighted_rows(weights: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows that `count` draws by weight pick, in order, and how often; the same every time.

    One draw falls in each of `count` equal parts of the total weight, so few rows are repeated.
    """
    cumulative = np.cumsum(weights, dtype=float)
    marks = (np.arange(count) + np.random.default_rng(0).random(count)) / count * cumulative[-1]
    return np.unique(np.searchsorted(cumulative, marks), return_counts=True)


class Reservoir:
    """A fair sample of the rows that stream past, in their order and in bounded memory.

    Each row comes with a uniform random key, and the `size` rows with the lowest keys are kept.
    """

    def __init__(self, size: int) -> None:
        self._size, self._highest_key = size, 1.0
        self._parts: list[Columns] = []
        self._keys: list[np.ndarray] = []

    def add(self, table: Columns, keys: np.ndarray) -> None:
        """Offer the next rows, each with a key that was drawn uniformly from 0 to 1."""
        rows = np.flatnonzero(keys <= self._highest_key)
        if len(rows) or not self._parts:
            self._parts.append(take_rows(table, rows))
            self._keys.append(keys[rows])
        if sum(map(len, self._keys)) > 2 * self._size:
            self.sample()
            self._highest_key = self._keys[0].max(initial=0)

    def sample(self) -> Columns:
        """The sample so far. At least one table, even an empty one, must have been offered."""
        keys = np.concatenate(self._keys)
        rows = np.sort(np.argsort(keys)[: self._size])
        self._parts, self._keys = [take_rows(join_tables(self._parts), rows)], [keys[rows]]
        return self._parts[0]
