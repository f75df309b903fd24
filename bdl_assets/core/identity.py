"""Content ids and seeds. Whatever is stored is named by a hash of its inputs."""

import dataclasses
import hashlib
import json
from typing import Any

import numpy as np

ID_LENGTH = 20
ANY_ID = "[0-9a-f]" * ID_LENGTH  # as a glob, which leaves files of other people alone


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:ID_LENGTH]


def content_id(*parts: object) -> str:
    """A hash of JSON values and dataclasses, the same on every machine."""
    return digest(json.dumps(parts, sort_keys=True, default=changed_fields).encode())


def random_key(*parts: object) -> int:
    """An unsigned 64-bit key."""
    return int(content_id(*parts)[:16], 16)


def generator(*parts: object) -> np.random.Generator:
    return np.random.Generator(np.random.PCG64(random_key(*parts)))


def changed_fields(instance: Any) -> dict[str, object]:
    # Leaving defaults out lets a new setting keep old ids. So a default never changes without a
    # new algorithm version; a test pins them.
    return {
        field.name: getattr(instance, field.name)
        for field in dataclasses.fields(instance)
        if field.compare and getattr(instance, field.name) != field.default
    }
