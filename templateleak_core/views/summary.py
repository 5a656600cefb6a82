"""An audit as plain text, for a terminal."""

import textwrap

from templateleak_core.auditing.result import Audit
from templateleak_core.views import wording
from templateleak_core.views.tables import outcome_table, split_table

_WIDTH = 96


def summary(result: Audit) -> str:
    dataset, settings = result.dataset, result.settings
    grouping = settings.grouping
    method = grouping.method + ("" if grouping.verify else " (unverified)")
    blocks = [
        _wrap(wording.headline(result)),
        "\n".join(_wrap(answer.sentence, answer.topic) for answer in wording.answers(result)),
        _wrap(wording.BLIND_SPOT) if wording.finds_little(result) else "",
        f"Signal {grouping.signal}, τ = {settings.tau:g}, B = {grouping.bins}, method {method}, "
        f"{settings.permutations:,} shuffles, seed {settings.seed}",
        outcome_table(result.sweep_with_tau).to_string(index=False),
        _wrap(f"{dataset.root.name}: {wording.contents(dataset)}"),
        split_table(dataset).to_string(index=False),
        "\n".join(
            _wrap(line)
            for line in (
                wording.accounting(dataset),
                f"Splits come from {dataset.findings.split_source}.",
                f"Documents come from {dataset.findings.document_source}.",
            )
        ),
    ]
    return "\n\n".join(filter(None, blocks))


def _wrap(text: str, label: str = "") -> str:
    margin = f"{label:<10}" if label else ""
    return textwrap.fill(text, _WIDTH, initial_indent=margin, subsequent_indent=" " * len(margin))
