"""Names for the kinds of array that the data modules pass around."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]
Indices = NDArray[np.int64]
Mask = NDArray[np.bool_]
Names = NDArray[np.str_]
