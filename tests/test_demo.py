from tests.demo import demonstrate


def test_the_demo_shows_a_wait_the_reserve_a_timeout_and_a_catch_up(daemon, capfd):
    demonstrate(daemon)
    shown = capfd.readouterr().out
    for expected in ("slots 3/3", "global-limit", "timed out", "limited (quota)", "attempt 2"):
        assert expected in shown
