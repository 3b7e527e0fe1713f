"""What a tier may spend in a rolling hour. Every method takes `now`, which defaults to the clock."""

import threading
import time
from collections import deque
from dataclasses import asdict, dataclass

HOUR = 3600.0
_FIRST_GUESS = 1000  # tokens for a call, until one has reported its usage

# One lock for all budgets, so that a budget can still be copied and pickled.
_lock = threading.RLock()


@dataclass
class TierBudget:
    """A limit of 0 is no limit."""

    max_calls_per_hr: int = 0
    max_tokens_per_hr: int = 0

    def __post_init__(self) -> None:
        for name, limit in self.to_dict().items():
            if not limit >= 0:
                raise ValueError(f"{name} must be 0, for no limit, or more; not {limit!r}")
        self.in_flight = 0
        self._spending: deque[tuple[float, int, int]] = deque()  # one entry a second at most
        self._calls = self._tokens = 0

    def can_afford(self, tokens: int = 0, *, now: float | None = None) -> bool:
        """Whether one more call fits. None does once the last token is spent."""
        calls, spent = self.spent(now=now)
        if self.max_calls_per_hr and calls >= self.max_calls_per_hr:
            return False
        return not self.max_tokens_per_hr or spent + max(tokens, 1) <= self.max_tokens_per_hr

    def consume(self, tokens: int = 0, *, now: float | None = None) -> bool:
        """Charges one call if it fits, and says whether it did."""
        with _lock:
            if fits := self.can_afford(tokens, now=now):
                self.charge(1, tokens, now=now)
            return fits

    def charge(self, calls: int, tokens: int, *, now: float | None = None) -> None:
        """Records what was really used, even past the limit."""
        now, tokens = time.time() if now is None else now, max(tokens, 0)
        with _lock:
            self.spent(now=now)
            self._calls += calls
            self._tokens += tokens
            if self._spending and now // 1 <= self._spending[-1][0] // 1:
                then, earlier_calls, earlier_tokens = self._spending.pop()
                now, calls, tokens = max(now, then), calls + earlier_calls, tokens + earlier_tokens
            self._spending.append((now, calls, tokens))

    def spent(self, *, now: float | None = None) -> tuple[int, int]:
        """The calls and the tokens of the last hour."""
        since = (time.time() if now is None else now) - HOUR
        with _lock:
            while self._spending and self._spending[0][0] <= since:
                _, calls, tokens = self._spending.popleft()
                self._calls -= calls
                self._tokens -= tokens
            return self._calls, self._tokens

    def remaining(self, *, now: float | None = None) -> dict[str, int]:
        """-1 means no limit."""
        calls, tokens = self.spent(now=now)
        return {
            "calls_remaining": max(self.max_calls_per_hr - calls, 0) if self.max_calls_per_hr else -1,
            "tokens_remaining": max(self.max_tokens_per_hr - tokens, 0) if self.max_tokens_per_hr else -1,
        }

    def is_committed(self, *, now: float | None = None) -> bool:
        """Whether the calls in flight can be expected to use the tokens that remain."""
        if not (self.in_flight and self.max_tokens_per_hr and self.can_afford(now=now)):
            return False
        calls, tokens = self.spent(now=now)
        each = tokens / max(calls - self.in_flight, 1) if tokens else _FIRST_GUESS
        return tokens + self.in_flight * each >= self.max_tokens_per_hr

    def to_dict(self) -> dict[str, int]:
        return asdict(self)
