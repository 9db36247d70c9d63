from hypothesis import given
from hypothesis import strategies as st

from slotd.notify.incidents import STEADY, Incidents
from slotd.notify.messages import Kind, compose

FAILING = Kind.FAILING


def states(messages):
    return ["recovered" if message.recovered else "problem" for message in messages]


def drain(incidents, now):
    messages = incidents.take(now)
    while (next_at := incidents.next_at()) is not None:
        assert next_at > now
        messages += incidents.take(now := next_at)
    return messages


def test_an_incident_is_told_once_and_so_is_its_recovery():
    incidents, messages = Incidents(), []
    for now in range(100):
        (incidents.open if now < 50 else incidents.close)(FAILING, "a", f"at {now}", now)
        messages += incidents.take(now)
    assert [(m.title, m.body) for m in messages] == [
        ("slotd: a keeps failing", "at 0"),
        ("slotd: a works again", "at 50"),
    ]
    assert incidents.next_at() is None


def test_what_is_over_before_it_was_told_is_still_told():
    incidents = Incidents()
    incidents.open(Kind.QUOTA, "api", "", 0)
    incidents.close(Kind.QUOTA, "api", "", 0.1)
    assert states(incidents.take(1)) == ["problem", "recovered"]


def test_500_failures_within_a_minute_make_a_handful_of_messages_that_name_them_all():
    incidents, messages = Incidents(), []
    for number in range(500):
        incidents.open(FAILING, f"job-{number}", "failed", number / 10)
        messages += incidents.take(number / 10) if number % 10 == 9 else []
    messages += drain(incidents, 50)
    assert [message.title for message in messages] == [
        f"slotd: {count} jobs keep failing" for count in (10, 20, 100, 370)
    ]
    assert max(len(message.body) for message in messages) < 200


def test_a_flood_of_one_kind_does_not_delay_another():
    incidents = Incidents()
    for now in range(100):
        incidents.open(FAILING, str(now), "", now)
        incidents.take(now)
    incidents.open(Kind.STORAGE, "", "full", 100)
    assert [message.kind for message in incidents.take(100)] == [Kind.STORAGE]


def test_a_day_of_flapping_is_five_messages_and_a_recovery_once_steady():
    incidents, messages = Incidents(), []
    for minute in range(1440):
        (incidents.close if minute % 2 else incidents.open)(Kind.QUOTA, "api", "", minute * 60)
        messages += incidents.take(minute * 60)
    assert states(messages) == ["problem", "recovered", "problem", "recovered", "problem"]
    assert "keeps coming back" in messages[-1].body
    assert incidents.next_at() == 1439 * 60 + STEADY
    assert states(drain(incidents, 86400)) == ["recovered"]


def test_incidents_far_apart_are_each_told_at_once():
    incidents = Incidents()
    for day in range(10):
        incidents.open(FAILING, "a", "", day * 86400)
        assert states(incidents.take(day * 86400)) == ["problem"]
        incidents.close(FAILING, "a", "", day * 86400 + 60)
        assert states(incidents.take(day * 86400 + 60)) == ["recovered"]


def test_each_lost_run_is_news_and_has_no_recovery():
    incidents = Incidents()
    for now in (0, 100, 200):
        incidents.happened(Kind.LOST, "a", "lost", now)
        assert [message.body for message in drain(incidents, now)] == ["lost"]


def test_a_clock_set_back_holds_nothing_up():
    incidents = Incidents()
    incidents.open(FAILING, "a", "", 10**6)
    incidents.take(10**6)
    incidents.close(FAILING, "a", "", 10**6)
    incidents.open(FAILING, "b", "", 0)
    assert states(incidents.take(0) + incidents.take(2)) == ["recovered", "problem"]


def test_text_is_printable_and_short():
    incidents = Incidents()
    incidents.open(FAILING, "a\x1b" * 500, "\0\udc80\n" * 5000, 0)
    (message,) = incidents.take(0)
    assert (message.title + message.body).isprintable()
    assert (len(message.title), len(message.body)) == (120, 400)


def test_a_summary_quotes_three_and_names_more():
    message = compose(FAILING, True, {name: f"{name}!" for name in "abcde"})
    assert (message.title, message.body) == (
        "slotd: 5 jobs work again",
        "a!\nb!\nc!\nAlso d and e.",
    )


steps = st.tuples(st.sampled_from("abc"), st.booleans(), st.sampled_from([0, 1, 40, 3000, 9000]))


@given(st.lists(steps, max_size=40), st.booleans())
def test_messages_alternate_and_end_on_the_truth_whatever_the_restarts(history, restarts):
    incidents, now, messages, truth = Incidents(), 0, [], {}
    for name, bad, gap in history:
        (incidents.open if bad else incidents.close)(FAILING, name, "text", now)
        if bad or name in truth:
            truth[name] = bad
        incidents = Incidents(incidents.dump()) if restarts else incidents
        now += gap
        messages += incidents.take(now) if gap else []
    messages += drain(incidents, now)
    for name, bad in truth.items():
        told = [message.recovered for message in messages if name in message.subjects]
        assert told == [bool(number % 2) for number in range(len(told))]
        assert told[-1] != bad
