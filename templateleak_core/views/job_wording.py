"""A job's status in a line."""

from templateleak_core.jobs.job import Status
from templateleak_core.phrases import duration


def job_progress(status: Status) -> str:
    count = f"{status.done:,} of {status.total:,} pages" if status.total else ""
    if not status.active:
        return f"{status.state.capitalize()}{f' after {count}' if count else ''}"
    parts = [status.step + (f" on {status.device}" if status.device else ""), count]
    if status.rate and status.seconds_left is not None:
        speed = (
            f"{status.rate:,.1f} pages a second"
            if status.rate >= 1
            else f"{1 / status.rate:.1f} s a page"
        )
        parts += [speed, f"about {duration(status.seconds_left)} left"]
    return " · ".join(filter(None, parts))
