from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from slotd.core.plan import Quota
from slotd.quota.judge import judge

NOW = datetime.fromisoformat("2027-02-10T09:00:00Z").timestamp()  # a Wednesday; epoch 1802250000


@pytest.fixture
def wait():
    """Judge an output: False if not limited, else the seconds to the reset, or None."""

    def seconds_to_reset(quota, *outputs, code=1, zone="UTC"):
        quota = Quota(preset=quota) if isinstance(quota, str) else quota
        verdict = judge(quota, code, outputs, NOW, ZoneInfo(zone))
        if not verdict.limited:
            return False
        return None if verdict.reset is None else round(verdict.reset - NOW, 3)

    return seconds_to_reset
