"""Nested parts, arrays and plain values in HDF5, with no class name and no pickle.

A part is a group, and an array a dataset with a checksum. Each group's dataset `contents.json`
holds its tag, the order of its items, and those items that are plain values.
"""

import json
from typing import Any, NamedTuple

import h5py
import numpy as np

from photoz.core.errors import require

LISTING = "contents.json"


class Part(NamedTuple):
    """An object as a file holds it: a tag that says what it is, and its items by name."""

    tag: str
    items: dict[str, Any]


def write_part(group: h5py.Group, part: Part) -> None:
    """Write a part whose items are arrays, other parts, or values that JSON can hold."""
    plain = {}
    for at, (name, item) in enumerate(part.items.items()):
        if isinstance(item, np.ndarray):
            _write_array(group, _link(at, name), item)
        elif isinstance(item, Part):
            write_part(group.create_group(_link(at, name)), item)
        else:
            plain[name] = item
    listing = {"type": part.tag, "names": list(part.items), "values": plain}
    _write_array(group, LISTING, np.frombuffer(json.dumps(listing).encode(), np.uint8))


def read_part(group: h5py.Group, room: int) -> Part:
    """Read what `write_part` wrote, from a file of `room` bytes. Lists come back as tuples."""
    listing = json.loads(_read_array(_child(group, LISTING), room).tobytes())
    items = {}
    for at, name in enumerate(listing["names"]):
        if name in listing["values"]:
            value = listing["values"][name]
            items[name] = tuple(value) if isinstance(value, list) else value
        elif isinstance(child := _child(group, _link(at, name)), h5py.Group):
            items[name] = read_part(child, room)
        else:
            items[name] = _read_array(child, room)
    return Part(listing["type"], items)


def _link(at: int, name: str) -> str:
    """Users choose some names, and HDF5 would take a slash in one for a path."""
    return name if name.isidentifier() else str(at)


def _child(group: h5py.Group, link: str) -> h5py.Group | h5py.Dataset:
    require(isinstance(group.get(link, getlink=True), h5py.HardLink), f"{group.name}/{link}")
    return group[link]


def _write_array(group: h5py.Group, link: str, values: np.ndarray) -> None:
    if values.dtype.kind in "UO":
        values = np.char.encode(values.astype(str))
    chunked = {"chunks": values.shape, "fletcher32": True} if values.size else {}
    group.create_dataset(link, data=values, **chunked)


def _read_array(dataset: h5py.Dataset, room: int) -> np.ndarray:
    """Nothing is compressed, so an array cannot be larger than the file."""
    require(dataset.nbytes <= min(dataset.id.get_storage_size(), room), dataset.name)
    require(dataset.dtype.kind in "biufS" and not dataset.external, dataset.name)
    values = dataset[()]
    if values.dtype.kind == "f" and not dataset.name.startswith(
        ("/training", "/coverage", "/sample")
    ):
        require(not np.isnan(values).any(), dataset.name)
    return np.char.decode(values) if values.dtype.kind == "S" else values
