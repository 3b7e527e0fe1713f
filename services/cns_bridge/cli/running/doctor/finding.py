"""What a check yields. Only a fault makes the command fail."""

from dataclasses import dataclass
from typing import Any, Literal

Status = Literal["ok", "warning", "fault"]


@dataclass(frozen=True)
class Finding:
    """`figures` is what `detail` says, for programs."""

    status: Status
    detail: str
    figures: dict[str, Any] | None = None
