"""The defaults of study files that have changed since the first release.

Ids leave out a dataclass's defaults, so those never change, and a file that spells out an old value
finds its old fits. A better default is listed here. The warehouse records this table with each
study, and the study is read with that copy from then on.
"""

from collections.abc import Mapping
from typing import Any

Defaults = Mapping[str, Any]
"""JSON values by dotted key. Any `training.KEY` or `methods.NAME.KEY` may be among them."""

DEFAULTS: Defaults = {
    "data.fresh_signal": True,  # where a signal can be drawn
    "verdicts.metrics": ["signal_l1", "l1", "bd"],  # where the signal is known
    "methods.hmc.max_samples": 5000,  # as many steps as MCLMC may take
    "methods.hmc.marginalise": True,  # or it would seldom converge in so many
}
