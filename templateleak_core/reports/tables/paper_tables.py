"""The paper's three tables, as CSV with every digit, and as Markdown and LaTeX to paste."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from templateleak_core._runtime.files import to_csv
from templateleak_core.leakage.result import Audit, Outcome
from templateleak_core.reports.sentences import audit_text
from templateleak_core.reports.tables import audit_tables, score_tables
from templateleak_core.scoring.result import Evaluation, anonymous

FORMATS = {"CSV": "csv", "Markdown": "md", "LaTeX": "tex"}
_LATEX = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "*": "{*}"}
    | {"τ": r"$\tau$", "σ": r"$\sigma$", "−": "$-$", "–": "--"}
)


@dataclass(frozen=True, eq=False)
class PaperTable:
    name: str
    caption: str
    exact: pd.DataFrame
    """For the CSV. Markdown and LaTeX use `rounded`."""
    rounded: pd.DataFrame

    def text(self, suffix: str) -> str:
        if suffix == "csv":
            return to_csv(self.exact).decode()
        lines = [list(self.rounded.columns), *self.rounded.to_numpy().tolist()]
        cells = [[" ".join(str(cell).split()) for cell in line] for line in lines]
        return (_markdown if suffix == "md" else _latex)(" ".join(self.caption.split()), cells)


def paper_tables(result: Audit | Evaluation, private: bool) -> list[PaperTable]:
    """Return Tables 2 and 3, after Table 1 if `result` is an evaluation."""
    audit, scores = (result.audit, result) if isinstance(result, Evaluation) else (result, None)
    scores = anonymous(scores) if scores and private else scores
    corrected = f" {audit_text.corrections_note(audit)}".rstrip()
    tables = []
    if scores:
        rows = [score_tables.slice_table(m).assign(Model=m.name) for m in scores.models]
        rounded = pd.concat(rows).set_index("Model").reset_index().fillna("–")
        caption = f"Scores by slice, in points. {audit.grouping_text()}.{corrected}"
        tables.append(PaperTable("table-1-slices", caption, scores.table(), rounded))
    settings = f"{audit.grouping_text(with_tau=False)}, {audit.settings.permutations:,} shuffles"
    for name, title, outcomes in (
        ("table-2-permutation", "The overlap against chance", [audit.outcome]),
        ("table-3-sweep", "The overlap at each threshold", audit.sweep_with_tau),
    ):
        exact, rounded = _exact(outcomes, scores), audit_tables.outcome_table(outcomes, scores)
        tables.append(PaperTable(name, f"{title}. {settings}.{corrected}", exact, rounded))
    return tables


def table_files(result: Audit | Evaluation, private: bool) -> dict[str, bytes]:
    return {
        f"{table.name}.{suffix}": table.text(suffix).encode(errors="replace")
        for table in paper_tables(result, private)
        for suffix in FORMATS.values()
    }


def _exact(outcomes: Sequence[Outcome], scores: Evaluation | None) -> pd.DataFrame:
    return pd.DataFrame(
        {"tau": outcome.tau}
        | (outcome.to_dict()["overlap"] or {})
        | (outcome.to_dict()["permutation"] or {})
        | {"verdict": scores.verdict_at(outcome.tau) if scores else outcome.verdict}
        | {"clusters": outcome.cluster_count, "largest_cluster": outcome.largest_cluster}
        for outcome in outcomes
    )


def _markdown(caption: str, cells: list[list[str]]) -> str:
    def escaped(text: str) -> str:
        return re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", text)

    lines = [f"| {' | '.join(map(escaped, line))} |" for line in cells]
    lines.insert(1, "|:--" + "|--:" * (len(cells[0]) - 1) + "|")
    return "\n".join([escaped(caption), "", *lines, ""])


def _latex(caption: str, cells: list[list[str]]) -> str:
    header, *rows = (" & ".join(c.translate(_LATEX) for c in line) + r" \\" for line in cells)
    lines = [
        r"% Needs \usepackage{booktabs}.",
        r"\begin{table}",
        r"\centering\small",
        rf"\caption{{{caption.translate(_LATEX)}}}",
        rf"\begin{{tabular}}{{l{'r' * (len(cells[0]) - 1)}}}",
        *(r"\toprule", header, r"\midrule", *rows, r"\bottomrule"),
        *(r"\end{tabular}", r"\end{table}", ""),
    ]
    return "\n".join(lines)
