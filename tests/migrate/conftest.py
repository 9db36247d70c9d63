from tests.support.standins import machine  # noqa: F401
