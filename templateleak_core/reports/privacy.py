"""Replace the user's file names with neutral ones, for a private report."""

from dataclasses import replace

from templateleak_core._runtime.messages import counted
from templateleak_core.scoring.result import Evaluation, ModelScores


def anonymous(result: Evaluation) -> Evaluation:
    """Rename the models, which are named after files, and drop the warnings that name pages."""
    names = {
        model.name: "Lookup baseline" if model.baseline else f"Model {number}"
        for number, model in enumerate(result.models, 1)
    }
    return replace(
        result,
        models=tuple(_renamed(model, names[model.name]) for model in result.models),
        scale_pair=tuple(names[name] for name in result.scale_pair),
    )


def _renamed(model: ModelScores, name: str) -> ModelScores:
    hidden = model.scored.predictions.warnings
    warnings = tuple(warning for warning in model.warnings if warning not in hidden)
    note = f"{counted(len(hidden), 'warning')} about its predictions, left out for privacy."
    return replace(model, name=name, warnings=(note, *warnings) if hidden else warnings)
