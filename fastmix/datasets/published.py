"""Small published data sets, for examples and tests."""

from dataclasses import dataclass

import numpy as np

from ..base.errors import InputError
from ..kernels.jit import Floats, Ints

# Level: (test sample, controls). Tables 8 and 10 of Wu, Abedin and Nettleton (2018).
# fmt: off
_GRAIN = {
    0: (2, 3), 1: (2, 6), 2: (2, 12), 3: (3, 16), 4: (4, 8), 5: (3, 11), 6: (1, 9), 7: (2, 5),
    8: (4, 9), 9: (2, 5), 10: (4, 5), 11: (3, 1), 12: (4, 3), 14: (3, 0), 15: (1, 0), 16: (2, 0),
    17: (1, 1), 18: (2, 0), 20: (49, 0),
}
_MALARIA = {
    "wet": {
        0: (60, 43), 3251: (58, 40), 9673: (14, 3), 16095: (13, 3), 22518: (10, 2), 28940: (8, 1),
        35362: (7, 0), 41785: (6, 1), 48207: (6, 1), 225685: (69, 0),
    },
    "dry": {
        0: (42, 43), 11370: (116, 68), 34029: (30, 8), 56689: (16, 2), 79348: (7, 0),
        102008: (7, 0), 124668: (6, 0), 147327: (2, 0), 169987: (3, 0), 290634: (16, 0),
    },
}
# fmt: on
_WAITING = """
79 54 74 62 85 55 88 85 51 85 54 84 78 47 83 52 62 84 52 79 51 47 78 69 74 83 55 76 78 79 73 77
66 80 74 52 48 80 59 90 80 58 84 58 73 83 64 53 82 59 75 90 54 80 54 83 71 64 77 81 59 84 48 82
60 92 78 78 65 73 82 56 79 71 62 76 60 78 76 83 75 82 70 65 73 88 76 80 48 86 60 90 50 78 63 72
84 75 51 82 62 88 49 83 81 47 84 52 86 81 75 59 89 79 59 81 50 85 59 87 53 69 77 56 88 81 45 82
55 90 45 83 56 89 46 82 51 86 53 79 81 60 82 77 76 59 80 49 96 53 77 77 65 81 71 70 81 93 53 89
45 86 58 78 66 76 63 88 52 93 49 57 77 68 81 81 73 50 85 74 55 77 83 83 51 78 84 46 83 55 81 57
76 84 77 81 87 77 51 78 60 82 91 53 78 46 77 84 49 83 71 80 49 75 64 76 53 94 55 76 50 82 54 75
78 79 78 78 70 79 70 54 86 50 90 54 54 77 79 64 75 47 86 63 85 82 57 82 67 74 54 83 73 73 88 80
71 83 56 79 78 84 58 83 43 60 75 81 46 90 46 74
"""


@dataclass(frozen=True, eq=False)
class FrequencyTable:
    """How often each of `levels` occurs in the test sample, and among the controls."""

    levels: Floats
    counts: Ints
    control_counts: Ints


def grain() -> FrequencyTable:
    """Autoradiograph grain counts in 94 test cells, and in 94 cells never exposed to radioactivity.

    From Smith and Vounatsou (1997), as tabulated by Wu, Abedin and Nettleton (2018). The open
    class "more than 19", which holds half of the test sample, is coded as 20.

    Examples
    --------
    >>> table = grain()
    >>> int(table.counts.sum()), int(table.control_counts.sum())
    (94, 94)
    """
    return _table(_GRAIN)


def malaria(season: str) -> FrequencyTable:
    """Parasite levels in Tanzanian infants with fever, and in controls from their community.

    From Kitua et al. (1996) and Vounatsou, Smith and Smith (1998), as tabulated by Wu, Abedin and
    Nettleton (2018). Levels are the midpoints of ten categories. The dry season's controls add up
    to 121, although their printed total is 122.

    Parameters
    ----------
    season : {"wet", "dry"}

    Examples
    --------
    >>> int(malaria("wet").counts.sum())
    251
    """
    if season not in _MALARIA:
        raise InputError(f"season must be 'wet' or 'dry', not {season!r}")
    return _table(_MALARIA[season])


def faithful() -> Floats:
    """Minutes between 272 eruptions of the Old Faithful geyser, from R's `datasets` package.

    Examples
    --------
    >>> faithful()[:4]
    array([79., 54., 74., 62.])
    """
    return np.array(_WAITING.split(), np.float64)


def _table(rows: dict[int, tuple[int, int]]) -> FrequencyTable:
    counts, control_counts = (
        np.array(column, np.int64) for column in zip(*rows.values(), strict=True)
    )
    return FrequencyTable(np.array(list(rows), np.float64), counts, control_counts)
