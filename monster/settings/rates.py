"""Declares the rates of [report], and makes the price list that SQL reads."""

import re
from collections.abc import Iterator
from datetime import date, datetime, time
from decimal import Decimal
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, Field, field_validator, model_validator

from monster.errors import SettingsError
from monster.settings.section import Section


def _one_name(text: str) -> str:
    if not re.fullmatch(r"[^\s,]+", name := text.strip()) or not name.isprintable():
        raise ValueError("give one name, as Slurm spells it. For several, write a rate for each")
    return name


Rate = Annotated[Decimal, Field(ge=0, le=10**12)]
Name = Annotated[str, AfterValidator(_one_name)]
# Slurm keeps the names of QOS in lower case.
LowerCaseName = Annotated[Name, AfterValidator(str.lower)]
PriceList = dict[str, Any]
_CONDITIONS = ("cluster", "partition", "qos", "gpu_model", "since")
# Those of ISO 4217 that have no minor unit.
_WHOLE_CURRENCIES = re.compile("BIF|CLP|DJF|GNF|ISK|JPY|KMF|KRW|PYG|RWF|UGX|VND|VUV|XAF|XOF|XPF", re.I)


def decimals_of(currency: str) -> int:
    return 0 if _WHOLE_CURRENCIES.fullmatch(currency.strip()) else 2


class Prices(Section):
    """The price of an hour of each resource."""

    cpu_rate: Rate | None = None
    """The price of a CPU-hour. With any rate set, `monster usage` and the report show costs."""
    memory_rate: Rate | None = None
    """The price of a GiB-hour."""
    gpu_rate: Rate | None = None
    """The price of a GPU-hour."""
    gpu_model_rates: dict[Name, Rate] = Field({})
    """The same for the models that have a price of their own. `unknown` is for GPUs of no known model."""
    billing_rate: Rate | None = None
    """The price of an hour of one of Slurm's billing units."""

    def each_price(self) -> Iterator[tuple[str, str | None, Decimal]]:
        """Gives each rate that is set, after the amount and the GPU model that it is for."""
        plain = {
            "cpu_hours": self.cpu_rate,
            "memory_gib_hours": self.memory_rate,
            "gpu_hours": self.gpu_rate,
            "billing_hours": self.billing_rate,
        }
        yield from ((amount, None, rate) for amount, rate in plain.items() if rate is not None)
        yield from (("gpu_hours", model, rate) for model, rate in self.gpu_model_rates.items())


class RateRule(Prices):
    """Prices for some of the hours. What it does not set stays as in [report]."""

    partition: Name | None = None
    """Only for this partition."""
    qos: LowerCaseName | None = None
    """Only for this QOS."""
    cluster: str | None = None
    """Only for this cluster."""
    since: date | None = None
    """Only from the start of this day on, such as 2027-01-01."""

    @field_validator("since", mode="before")
    @classmethod
    def _refuse_a_number(cls, since: Any) -> Any:
        # pydantic would take it for seconds since 1970.
        if str(since).isdecimal():
            raise ValueError("write the day as 2027-01-01")
        return since

    @model_validator(mode="after")
    def _check_has_a_rate(self) -> Self:
        if not any(self.each_price()):
            raise ValueError("it sets no rate: add one such as cpu_rate")
        return self


class RateSettings(Prices):
    currency: str = Field("", pattern=r"^[^\x00-\x1f]*$")
    """What the rates are in, such as 'EUR'."""
    rates: tuple[RateRule, ...] = ()
    """Other rates for a partition, a QOS or a cluster, or from a date on."""
    rates_timezone: ZoneInfo | None = None
    """The zone in which those dates begin. Default: this machine's."""
    refund: frozenset[Literal["node_failure", "preemption", "unused_reservation"]] = frozenset()
    """The kinds of line that cost nothing, of node_failure, preemption and unused_reservation."""

    @model_validator(mode="after")
    def _check_each_rate_once(self) -> Self:
        seen = set()
        for rule in self._rules():
            conditions = [f"{name} {rule[name]}" for name in _CONDITIONS if rule[name]]
            if (key := (rule["amount"], *conditions)) in seen:
                raise ValueError(f"two rates are for {', '.join(key)}: keep one, or give one a later `since`")
            seen.add(key)
        return self

    def price_list(self) -> PriceList | None:
        """Gives all the rates as JSON for the SQL function `charges`, or None if there is none."""
        rules = [
            rule | {"since": rule["since"] and self._midnight(rule["since"]).isoformat()}
            for rule in self._rules()
        ]
        money = {"currency": self.currency, "decimals": decimals_of(self.currency)}
        return {**money, "refund": sorted(self.refund), "rates": rules} if rules else None

    def _rules(self) -> Iterator[dict[str, Any]]:
        for prices in (self, *self.rates):
            conditions = {name: getattr(prices, name, None) for name in _CONDITIONS}
            for amount, model, rate in prices.each_price():
                yield conditions | {"amount": amount, "gpu_model": model, "rate": f"{rate:f}"}

    def _midnight(self, day: date) -> datetime:
        import tzlocal

        try:
            return datetime.combine(day, time(), self.rates_timezone or tzlocal.get_localzone())
        except (LookupError, ValueError, OSError):
            raise SettingsError("the local time zone has no name: set report.rates_timezone") from None
