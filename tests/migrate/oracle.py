"""When launchd and cron fire, worked out the slow way and with none of slotd's code."""

from datetime import UTC, timedelta


def _days(start, end):
    return (start + timedelta(days=n) for n in range((end - start).days))


def _moments(day, hours, minutes):
    return (
        int(day.timestamp()) + hour * 3600 + minute * 60 for hour in hours for minute in minutes
    )


def launchd_fires(entries, start, end):
    moments = set()
    for day in _days(start, end):
        for entry in entries:
            matches = [entry["Day"] == day.day] if "Day" in entry else []
            matches += [entry["Weekday"] % 7 == day.isoweekday() % 7] if "Weekday" in entry else []
            if entry.get("Month", day.month) == day.month and any(matches or [True]):
                hours = [entry["Hour"]] if "Hour" in entry else range(24)
                minutes = [entry["Minute"]] if "Minute" in entry else range(60)
                moments.update(_moments(day, hours, minutes))
    return sorted(moments)[:400]


def cron_fires(fields, start, end):
    """`fields` holds, for each of the five, its text and the numbers that it was written from."""
    minutes, hours, dates, months, weekdays = (values for _, values in fields)
    combine = all if "*" in (fields[2][0][0], fields[4][0][0]) else any
    moments = []
    for day in _days(start, end):
        on_weekday = day.isoweekday() % 7 in {weekday % 7 for weekday in weekdays}
        if day.month in months and combine((day.day in dates, on_weekday)):
            moments += _moments(day, hours, minutes)
    return sorted(moments)[:400]


def due_times(job, start, end):
    times, moment = [], start.timestamp() - 1
    while len(times) < 400:
        moment = job.timetable.next_after(moment, UTC, 0)
        if moment is None or moment >= end.timestamp():
            break
        times.append(moment)
    return times
