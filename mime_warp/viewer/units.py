"""Numbers in units that keep them short."""

import math
import re

PREFIXES = dict(zip(range(-18, 13, 3), [*"afpn\N{MICRO SIGN}m", "", *"kMGT"], strict=True))
NO_BREAK = "\N{NO-BREAK SPACE}"
TAKES_PREFIX = re.compile(r"(m|s|N|A|T|Hz|Pa|rad|V|W|J)(?![\w^])")


def scaled_units(size: float, units: str) -> tuple[float, str]:
    """For numbers of about that `size`: what to divide them by, and the units that they then have."""
    if not 0.0 < size < math.inf or 0.1 <= size < 1000.0:
        return 1.0, units
    power = 3 * math.floor(math.log10(size) / 3)
    if power in PREFIXES and TAKES_PREFIX.match(units):
        return 10.0**power, PREFIXES[power] + units
    return 10.0**power, f"1e{power} {units}".strip()


def quantity(value: float, units: str, digits: int = 3) -> str:
    factor, shown = scaled_units(abs(float(f"{value:.{digits}g}")), units)
    factor, shown = (1.0, units) if shown.startswith("1e") else (factor, shown)
    return f"{value / factor:.{digits}g} {shown}"


def labelled(name: str, units: str) -> str:
    return f"{name} [{units.replace(' ', NO_BREAK)}]" if units not in ("", "1") else name
