"""Replace the user's file names with neutral ones, for a private report."""

from dataclasses import replace

from templateleak_core._runtime.phrases import counted
from templateleak_core.scoring.result import Evaluation, ModelScores


def _renamed(model: ModelScores, name: str) -> ModelScores:
    quoting = model.scored.predictions.warnings
    told = [f"{counted(len(quoting), 'warning')} about its predictions, left out for privacy."]
    own = [warning for warning in model.warnings if warning not in quoting]
    return replace(model, name=name, warnings=(*told * bool(quoting), *own))


def anonymous(result: Evaluation) -> Evaluation:
    """Models are named after their files, and their warnings quote pages."""
    names = {
        model.name: "Lookup baseline" if model.baseline else f"Model {number}"
        for number, model in enumerate(result.models, 1)
    }
    return replace(
        result,
        models=tuple(_renamed(model, names[model.name]) for model in result.models),
        scale_pair=tuple(names[name] for name in result.scale_pair),
    )
