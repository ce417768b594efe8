from typing import NamedTuple


class Figure(NamedTuple):
    """A measurement beside its baseline. `must` and `aim` are the ratios to stay under."""

    work: str
    ours: float | None
    baseline: float = 1
    unit: str = "s"
    must: float | None = None
    aim: float | None = None

    def __str__(self):
        if self.ours is None:
            return f"{self.work:<62} not run"
        ratio = self.ours / self.baseline
        spelt = f"{ratio:.3g}" + (f" (1/{1 / ratio:.1f})" if ratio < 0.5 else "")
        verdict = ""
        if self.must:
            verdict = (
                "meets the aim" if ratio <= self.aim else "meets the must" if ratio <= self.must else "MISSED"
            )
        return (
            f"{self.work:<62} {self.ours:8.4g} of {self.baseline:7.4g} {self.unit:<3} {spelt:<17} {verdict}"
        )
