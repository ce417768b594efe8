"""Stores the rates of the settings, so that SQL and Grafana price usage as the commands do."""

from psycopg.types.json import Jsonb

from monster.settings.rates import PriceList
from monster.store.session import Session
from monster.store.statements import statements


def as_parameter(prices: PriceList | None) -> Jsonb | None:
    return None if prices is None else Jsonb(prices)


def store_rates(session: Session, cluster: str, prices: PriceList | None) -> bool:
    """Replaces a cluster's rates, and says whether they were others."""
    parameters = {"cluster": cluster, "prices": as_parameter(prices)}
    with session.transaction() as bulk:
        return bulk.connection.execute(statements("rates")["store"], parameters).rowcount > 0
