"""A figure with its 95% interval, and those of a leaf, which a service gives without SciPy."""

import math
from statistics import NormalDist

import msgspec
from msgspec.structs import asdict, force_setattr

Z = NormalDist().inv_cdf(0.975)
# From this shape on, the approximation to the gamma's quantiles is right to eight digits.
_LARGE_SHAPE = 10_000


class Estimate(msgspec.Struct, frozen=True):
    """A figure and its 95% interval. A part that the rows cannot give is None."""

    value: float | None = None
    low: float | None = None
    high: float | None = None

    def __post_init__(self) -> None:
        for name, part in asdict(self).items():
            force_setattr(self, name, float(part) if part is not None and math.isfinite(part) else None)

    def to_dict(self) -> dict[str, float | None]:
        return asdict(self)

    def is_apart_from(self, other: "Estimate") -> bool:
        """Whether both have intervals, and these do not overlap."""
        if self.low is None or self.high is None or other.low is None or other.high is None:
            return False
        return self.high < other.low or other.high < self.low


def rate_interval(hits: float, rows: float) -> Estimate:
    """Wilson's score interval, which stays honest at the ends: 0 of 40 reaches 8.8%."""
    return wilson(hits / rows, rows) if rows > 0 else Estimate(None, 0.0, 1.0)


def wilson(rate: float, rows: float) -> Estimate:
    shrinkage = Z * Z / rows
    centre = (rate + shrinkage / 2) / (1 + shrinkage)
    reach = math.sqrt(shrinkage * rate * (1 - rate) + shrinkage * shrinkage / 4) / (1 + shrinkage)
    return Estimate(rate, centre - reach if rate > 0 else 0.0, centre + reach if rate < 1 else 1.0)


def mean_interval(mean: float, std: float, rows: int) -> Estimate:
    """Student's interval, from a standard deviation whose divisor was `rows`."""
    if rows < 2:
        return Estimate(mean if rows else None)
    reach = student_quantile(rows - 1) * std / math.sqrt(rows - 1)
    return Estimate(mean, mean - reach, mean + reach)


def exposed_interval(rate: float, error: float, exposure: float, is_count: bool) -> Estimate:
    """Garwood's exact interval, on as many events as would give this standard error.

    Counts are taken to vary at least as Poisson's do. Amounts have no least variance to fall back on.
    """
    if not exposure > 0:
        return Estimate()
    if not rate > 0:
        return Estimate(0.0, 0.0, -math.log(0.025) / exposure) if is_count else Estimate(0.0)
    events = min(rate / error, 1e100) ** 2 if error else math.inf
    events = min(events, rate * exposure) if is_count else events
    if not 0 < events < math.inf:
        return Estimate(rate)
    low, high = gamma_quantile(events, 0.025), gamma_quantile(events + 1, 0.975)
    return Estimate(rate, rate * low / events, rate * high / events)


def gamma_quantile(shape: float, share: float) -> float:
    """By Newton's method on the logarithms, from Wilson and Hilferty's approximation."""
    root = 1 - 1 / (9 * shape) + NormalDist().inv_cdf(share) / (3 * math.sqrt(shape))
    if shape > _LARGE_SHAPE:
        return shape * root**3
    # The second is the quantile if the density is taken as it is near zero.
    log_x = math.log(shape * root**3) if shape >= 1 else (math.log(share) + math.lgamma(shape + 1)) / shape
    for _ in range(50):
        x, term, series, n = math.exp(log_x), 1.0, 1.0, shape
        while term > 1e-16 * series:
            n += 1
            term *= x / n
            series += term
        log_share = shape * log_x - x - math.lgamma(shape + 1) + math.log(series)
        step = (log_share - math.log(share)) * series / shape
        log_x -= step
        if abs(step) < 1e-11:
            break
    return math.exp(log_x)


def student_quantile(freedom: int) -> float:
    """The 97.5% point of Student's t: closed forms, then Fisher's series, which is within 0.2%."""
    if freedom == 1:
        return math.tan(0.475 * math.pi)
    if freedom == 2:
        return 0.95 / math.sqrt(2 * 0.975 * 0.025)
    terms = (
        Z,
        (Z**3 + Z) / 4,
        (5 * Z**5 + 16 * Z**3 + 3 * Z) / 96,
        (3 * Z**7 + 19 * Z**5 + 17 * Z**3 - 15 * Z) / 384,
        (79 * Z**9 + 776 * Z**7 + 1482 * Z**5 - 1920 * Z**3 - 945 * Z) / 92160,
    )
    return sum(term / freedom**power for power, term in enumerate(terms))
