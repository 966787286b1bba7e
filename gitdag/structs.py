"""`replace` for msgspec structs, with field names and values checked by mypy."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    # mypy knows this one signature field by field, and takes a struct for a dataclass.
    from dataclasses import replace
else:
    from msgspec.structs import replace

__all__ = ["replace"]
