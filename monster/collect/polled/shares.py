"""Fair shares as a source. /shares lists every association, so it is read rarely."""

from msgspec.structs import replace

from monster.collect.polling import Clock, NothingToRead
from monster.collect.source import Source
from monster.records import SharesPoll
from monster.settings import Settings
from monster.sources.slurm.api import Api
from monster.sources.slurm.client import Client
from monster.sources.slurm.replies import NotOffered
from monster.sources.slurm.shares import read_shares
from monster.store.bulk import Bulk
from monster.store.series import FAIR_SHARES
from monster.store.series_writer import write_records

# Slurm's own default for working the figures out, PriorityCalcPeriod.
_PERIOD_SECONDS = 300


class SharesSource(Source[SharesPoll]):
    name = "shares"
    poll_type = SharesPoll
    follows_slurm = True
    loss = "fair shares are missing until the next try"

    def __init__(self, settings: Settings, clock: Clock) -> None:
        super().__init__(settings, clock)
        self._client = Client(settings.slurm)
        self._api = Api(self._client, settings.slurm.api_version)
        self.address = self._client.url

    @classmethod
    def interval(cls, settings: Settings) -> int:
        return max(_PERIOD_SECONDS, settings.interval)

    def read(self, blank: SharesPoll) -> SharesPoll:
        try:
            return replace(blank, accounts=self._api.get("shares", read_shares))
        except NotOffered:
            if self._api.rediscover():
                return self.read(blank)
            raise NothingToRead from None

    @staticmethod
    def store(bulk: Bulk, cluster_id: int, poll: SharesPoll) -> None:
        write_records(bulk, FAIR_SHARES, cluster_id, poll.time, poll.accounts or ())

    def close(self) -> None:
        self._client.close()
