"""Estimates the seconds that each way of reading the queue takes, from the last measurements."""

from monster.sources.slurm.backoff import Backoff

# Below either of these, a full reply costs nothing worth saving, and nothing in it is stale.
SMALL_QUEUE_SECONDS = 0.25
SMALL_QUEUE_RECORDS = 200
_MOST_POLLS_SKIPPED = 64
_REQUESTS_FOR_FULL_WEIGHT = 50
# Until it is measured, this many entries of the listing cost as much as one full record.
_ENTRIES_PER_RECORD = 40


class Costs:
    def __init__(self) -> None:
        self._seconds_per_record = 0.0
        self._seconds_per_entry: float | None = None
        self._seconds_per_request: float | None = None
        self._backoff = Backoff(_MOST_POLLS_SKIPPED)

    def measured_full(self, seconds: float, records: int) -> None:
        self._seconds_per_record = seconds / max(records, 1)

    def measured_listing(self, seconds: float, entries: int) -> None:
        self._seconds_per_entry = seconds / max(entries, 1)

    def measured_requests(self, seconds: float, requests: int, records: int) -> None:
        # A few requests say little, and pass within a rate limit's burst.
        weight = min(requests / _REQUESTS_FOR_FULL_WEIGHT, 1)
        each = max(seconds - max(records - requests, 0) * self._seconds_per_record, 0) / max(requests, 1)
        self._seconds_per_request = weight * each + (1 - weight) * self.requests(1, 1)

    def full(self, records: int) -> float:
        """Estimates the seconds of a full reply."""
        return records * self._seconds_per_record

    def requests(self, requests: int, records: int) -> float:
        """Estimates the seconds of requests by id that bring this many records in all."""
        each = (
            2 * self._seconds_per_record if self._seconds_per_request is None else self._seconds_per_request
        )
        return requests * each + max(records - requests, 0) * self._seconds_per_record

    def refreshes_by_id(self) -> bool:
        """Whether to refresh by id. It may cost more than a full reply, which takes gigabytes of memory."""
        return self.requests(1, 1) <= 4 * self._seconds_per_record

    def worth_listing(self, records: int, entries: int) -> bool:
        """Whether the listing costs under half of a full reply. Call it once a poll."""
        if self._backoff.skips_this_poll():
            self._seconds_per_entry = self._seconds_per_request = None
            return False
        if records < SMALL_QUEUE_RECORDS or self.full(records) < SMALL_QUEUE_SECONDS:
            return False
        if (
            entries * (self._seconds_per_entry or self._seconds_per_record / _ENTRIES_PER_RECORD)
            < self.full(records) / 2
        ):
            return True
        # One slow answer must not decide for good.
        self.attempted(paid_off=False)
        return False

    def attempted(self, *, paid_off: bool) -> None:
        self._backoff.attempted(succeeded=paid_off)
