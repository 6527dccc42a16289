"""A job or its answer as JSON. Arrays of floats go as bytes, since JSON's own numbers are slow."""

import base64
import json
from typing import Any

import numpy as np

_ARRAY = "<array>"  # a key that is no one's name


def encode(message: dict[str, Any]) -> bytes:
    return json.dumps(message, default=_packed).encode()


def decode(text: bytes) -> Any:
    """Raises ValueError or TypeError if it is damaged. It builds nothing but data."""
    return json.loads(text, object_hook=_unpacked)


def _packed(values: Any) -> dict[str, Any]:
    if not isinstance(values, np.ndarray):
        raise TypeError(f"Object of type {type(values).__name__} is not JSON serializable")
    is_single = values.dtype == np.float32
    exact = values if is_single else values.astype(float)
    return {_ARRAY: [is_single, values.shape, base64.b64encode(exact.tobytes()).decode()]}


def _unpacked(record: dict[str, Any]) -> Any:
    if _ARRAY not in record:
        return record
    is_single, shape, text = record[_ARRAY]
    kind = np.float32 if is_single else np.float64
    return np.frombuffer(base64.b64decode(text), kind).reshape(shape).copy()
