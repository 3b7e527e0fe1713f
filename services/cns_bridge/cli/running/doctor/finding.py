"""What a check yields. Only a fault makes the command fail."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Finding:
    name: str
    status: Literal["ok", "warning", "fault"]
    detail: str
