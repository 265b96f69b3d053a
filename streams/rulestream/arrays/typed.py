"""Named types for the arrays that kernels take, so that mypy catches a swapped argument or a wrong field.

>>> class Point(Element):
...     key: U8
...     weight: F4
>>> points = Point.read(Point.packer.pack(7, 0.5))  # an ArrayOf[Point]
>>> points["weight"].tolist()
[0.5]

In a kernel `points[0]` is a Point, whose fields are attributes. In Python, read them as `points["weight"]`.
"""

import struct
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Generic, Self, TypeAlias, TypeVar, overload

import numpy as np
import numpy.typing as npt

# Arrays of plain numbers.
Keys: TypeAlias = npt.NDArray[np.uint64]  # hashed ids
Ints: TypeAlias = npt.NDArray[np.int64]  # slots, places and counts
SmallInts: TypeAlias = npt.NDArray[np.int32]
Bits: TypeAlias = npt.NDArray[np.uint64]  # a bitset, or a row of one for each of several things
Flags: TypeAlias = npt.NDArray[np.bool_]
Floats: TypeAlias = npt.NDArray[np.float32]
Doubles: TypeAlias = npt.NDArray[np.float64]
Bytes: TypeAlias = npt.NDArray[np.uint8]

# The types of an element's fields. One that holds several numbers is `Annotated[Keys, "u8", 7]`.
U8: TypeAlias = Annotated[int, "u8"]
U4: TypeAlias = Annotated[int, "u4"]
U2: TypeAlias = Annotated[int, "u2"]
U1: TypeAlias = Annotated[int, "u1"]
I8: TypeAlias = Annotated[int, "i8"]
I4: TypeAlias = Annotated[int, "i4"]
I2: TypeAlias = Annotated[int, "i2"]
F8: TypeAlias = Annotated[float, "f8"]
F4: TypeAlias = Annotated[float, "f4"]

E = TypeVar("E")

if TYPE_CHECKING:

    class ArrayOf(np.ndarray[Any, Any], Generic[E]):
        @overload  # type: ignore[override]
        def __getitem__(self, index: int | np.integer[Any] | tuple[int, int]) -> E: ...
        @overload
        def __getitem__(self, index: slice | tuple[int, slice] | npt.NDArray[Any]) -> Self: ...
        @overload
        def __getitem__(self, index: str | list[str]) -> npt.NDArray[Any]: ...
        def __getitem__(self, index: Any) -> Any: ...
        def take(self, places: Any) -> Self: ...  # type: ignore[override]
        def compress(self, kept: Any) -> Self: ...  # type: ignore[override]
        def __iter__(self) -> Iterator[E]: ...  # type: ignore[override]

else:

    class ArrayOf(Generic[E]):
        """A numpy array of structured elements. Only the type checker tells it from any other."""


class Element:
    """The layout of one element of a structured array: a subclass's annotations are its fields."""

    dtype: ClassVar[np.dtype[Any]]
    packer: ClassVar[struct.Struct]  # packs one element from Python, given its fields in order

    def __init_subclass__(cls, padded: bool = True) -> None:
        """Unless `padded`, no bytes are left between or after the fields."""
        inherited = [base for base in reversed(cls.__mro__) if Element in base.__mro__[1:]]
        fields = [field for base in inherited for field in base.__annotations__.items()]
        cls.dtype = np.dtype([(name, *kind.__metadata__) for name, kind in fields], align=padded)
        codes = "".join(cls.dtype[name].base.char * int(np.prod(cls.dtype[name].shape)) for name, _ in fields)
        codes = codes if padded else "=" + codes.replace("L", "Q").replace("l", "q")
        cls.packer = struct.Struct(codes + "x" * (cls.dtype.itemsize - struct.calcsize(codes)))

    @classmethod
    def zeros(cls, shape: int | tuple[int, int]) -> ArrayOf[Self]:
        return np.zeros(shape, cls.dtype)  # type: ignore[return-value]

    @classmethod
    def empty(cls, length: int) -> ArrayOf[Self]:
        return np.empty(length, cls.dtype)  # type: ignore[return-value]

    @classmethod
    def read(cls, packed: Any) -> ArrayOf[Self]:
        """View bytes, or another array's memory, as elements. Nothing is copied."""
        return np.frombuffer(packed, cls.dtype)  # type: ignore[return-value]
