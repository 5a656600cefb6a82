"""The Permutation test screen: is the overlap more than a random split would give?"""

import streamlit as st

from templateleak_core._runtime.messages import counted
from templateleak_core.leakage.settings import DEFAULT_PERMUTATIONS
from templateleak_core.reports.charts import permutation_charts
from templateleak_core.reports.sentences import audit_text, score_text
from templateleak_core.reports.tables import audit_tables
from templateleak_core.ui.dashboard import display, session, shell, state
from templateleak_core.ui.dashboard.corrections import show_corrections
from templateleak_core.ui.dashboard.scores import finish_intervals, score_models_quietly

FEWEST_SHUFFLES = 100

shell.enter(__file__)
_, result = session.audited()
test, tau = result.permutation, result.settings.tau

display.lead(
    audit_text.against_chance(result),
    "Whole documents are assigned to the splits at random, many times over, and the overlap "
    "is measured each time. The grey bars are those random splits."
    if test
    else "",
)
show_corrections(result)
display.warnings(*result.omissions, *result.notices)
if result.overlap is None:
    session.link_to_load("Set the splits, or choose another data set")
    st.stop()

left, right = st.columns([5, 1], gap="medium")
with right:
    # An emptied box goes back to the default. Only a link can ask for fewer than the fewest.
    limits = min(FEWEST_SHUFFLES, result.settings.permutations), state.MAX_PERMUTATIONS
    st.number_input("Shuffles N", *limits, DEFAULT_PERMUTATIONS, 500, **state.mirror("n"))
    st.number_input("Seed", 0, state.MAX_SEED, **state.mirror("seed"))
    st.caption("The same seed always gives the same shuffles.")
if test is None:
    left.write("No shuffle left a page to test. Raise N.")
    st.stop()
with left:
    figure = permutation_charts.null_histogram(test)
    display.chart(figure, "null", "Overlap in random splits, with the observed overlap marked")
scores = score_models_quietly()
evaluation = scores.evaluation if scores else None
display.callout(
    score_text.verdict(evaluation) if evaluation else audit_text.verdict_meaning(result)
)
if evaluation:
    display.warnings(score_text.prediction_warnings(evaluation))
elif result.verdict == "pending":
    st.page_link("pages/evaluate.py", label="Score a model", icon=":material/speed:")
display.warnings(audit_text.far_below_chance(result))
if result.settings.permutations < FEWEST_SHUFFLES:
    display.warnings(f"With fewer than {FEWEST_SHUFFLES} shuffles, the verdict is largely luck.")
if test.skipped:
    display.paragraph(f"Left out: {counted(test.skipped, 'shuffle')} with no test page to compare.")

display.section(f"The test at τ = {tau:g}", f"The paper's Table 2. {audit_text.Z_AND_P_HELP}")
display.table(audit_tables.outcome_table([result.outcome], evaluation))

outcomes = result.sweep_with_tau
display.section(
    "Does it depend on τ?",
    "The paper's Figure 3 and Table 3. There is no z where all shuffles give the same overlap.",
)
left, right = st.columns(2, gap="medium")
with left:
    display.chart(permutation_charts.z_by_tau(outcomes, tau), "z", "z at each threshold")
with right:
    display.chart(permutation_charts.p_by_tau(outcomes, tau), "p", "p at each threshold")
display.table(audit_tables.outcome_table(outcomes, evaluation))
finish_intervals(scores)
