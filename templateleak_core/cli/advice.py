"""The second opinion, for a terminal."""

from templateleak_core.auditing import second_opinion as check
from templateleak_core.auditing.auditor import Auditor
from templateleak_core.auditing.result import Audit
from templateleak_core.progress import Progress
from templateleak_core.views import wording


def advice(auditor: Auditor, result: Audit, progress: Progress) -> str:
    """Where the signal finds next to nothing: what a robust one finds, if that is quick to see."""
    signal = check.checking_signal(result)
    if signal is None or not check.finds_little(result):
        return ""
    if len(result.dataset) > check.QUICK_PAGES:
        return f"Check this with --signal {signal.name}, which holds on shifted and scaled pages."
    settings = check.checking_settings(result, signal)
    opinion = check.second_opinion(auditor, settings, signal, progress)
    more = f" Run again with --signal {signal.name}." if opinion.finds_more(result) else ""
    return wording.second_opinion(result, opinion) + more
