"""Fine-tunes a CodeBERT-shaped teacher, distils it, and calibrates the cascade. See docs/transformer.md."""

import os
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

# Microsoft's builds of ONNX Runtime report to Microsoft unless this is set before they load.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

Tokens = Sequence[int]
Floats = NDArray[np.float64]
