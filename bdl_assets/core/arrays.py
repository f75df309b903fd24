"""The array type of every signature. Shapes are stated in trailing comments."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
