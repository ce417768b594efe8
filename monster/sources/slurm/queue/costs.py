"""What each way of reading the queue costs on this cluster, in seconds, as last measured."""

from monster.sources.slurm.backoff import Backoff

# Below either of these, a full reply costs nothing worth saving, and nothing in it is stale.
SMALL_QUEUE_SECONDS = 0.25
SMALL_QUEUE_RECORDS = 200
_LONGEST_REST = 64


class Costs:
    def __init__(self) -> None:
        self._record = 0.0
        self._entry: float | None = None
        self._request: float | None = None
        self._backoff = Backoff(_LONGEST_REST)

    def measured_full(self, seconds: float, records: int) -> None:
        self._record = seconds / max(records, 1)

    def measured_listing(self, seconds: float, entries: int) -> None:
        self._entry = seconds / max(entries, 1)

    def measured_requests(self, seconds: float, requests: int, records: int) -> None:
        # A few requests say little, and pass within a rate limit's burst.
        weight = min(requests / 50, 1)
        each = max(seconds - max(records - requests, 0) * self._record, 0) / max(requests, 1)
        self._request = weight * each + (1 - weight) * self.requests(1, 1)

    def full(self, records: int) -> float:
        return records * self._record

    def requests(self, requests: int, records: int) -> float:
        each = 2 * self._record if self._request is None else self._request
        return requests * each + max(records - requests, 0) * self._record

    def refreshes_by_id(self) -> bool:
        """Somewhat dearer than a full reply is still better: that takes gigabytes of slurmrestd's memory."""
        return self.requests(1, 1) <= 4 * self._record

    def worth_listing(self, records: int, entries: int) -> bool:
        """Call once a poll."""
        if self._backoff.resting():
            self._entry = self._request = None
            return False
        if records < SMALL_QUEUE_RECORDS or self.full(records) < SMALL_QUEUE_SECONDS:
            return False
        if entries * (self._entry or self._record / 40) < self.full(records) / 2:
            return True
        # One slow answer must not decide for good.
        self.attempted(paid=False)
        return False

    def attempted(self, *, paid: bool) -> None:
        self._backoff.attempted(succeeded=paid)
