"""Large arrays in a job or its answer, where JSON's own numbers would be slow."""

import base64
from typing import Any

import numpy as np

from cogsmith.tasks.layout import Floats


def packed(values: Floats) -> dict[str, Any]:
    is_single = values.dtype == np.float32
    exact = values if is_single else values.astype(float)
    text = base64.b64encode(exact.tobytes()).decode()
    return {"shape": values.shape, "is_single": bool(is_single), "bytes": text}


def unpacked(record: dict[str, Any]) -> Floats:
    kind = np.float32 if record["is_single"] else np.float64
    return np.frombuffer(base64.b64decode(record["bytes"]), kind).reshape(record["shape"]).copy()
