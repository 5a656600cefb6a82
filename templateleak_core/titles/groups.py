"""The names of the feature groups, and the presets that choose among them for training."""

from collections.abc import Collection

import msgspec

from templateleak_core._runtime.messages import InputError

PAPER_GROUPS = {
    "ChN1": "Character 1-grams",
    "ChN2": "Character 2-grams",
    "B": "Binary features",
    "P": "Position",
    "FO": "First orthographic characters",
    "LO": "Last orthographic characters",
    "FS": "Font size",
    "FSD": "Font size difference",
    "FTD": "Font type difference",
    "FTU": "Font name unigrams",
}
RELATIVE_GROUPS = {
    "size": "Size against the body text",
    "weight": "Weight, slant, capitals and rules",
    "colour": "Colour",
    "spacing": "Spacing, alignment and neighbours",
    "numbering": "Numbering",
    "wording": "Length and punctuation",
    "repetition": "Repetition across pages",
}
GROUPS = PAPER_GROUPS | RELATIVE_GROUPS
DEFAULT_FOLDS, _MAX_GENERATED = 5, 2000


class TitleRecipe(msgspec.Struct, frozen=True):
    """What to train on. Jobs store it, so a renamed field needs a step in `jobs.MIGRATIONS`."""

    groups: tuple[str, ...]
    generated: int
    """How many generated prospectuses join the training documents."""


PRESETS = {"default": TitleRecipe(tuple(GROUPS), 200), "paper": TitleRecipe(tuple(PAPER_GROUPS), 0)}


def title_recipe(
    preset: str, without: Collection[str] = (), generated: int | None = None
) -> TitleRecipe:
    """Return a preset without some feature groups, or with another number of prospectuses."""
    recipe, names = PRESETS[preset], {name.casefold() for name in without}
    if unknown := names - {name.casefold() for name in GROUPS}:
        raise InputError(
            f"There is no feature group {min(unknown)}. The groups are {', '.join(GROUPS)}."
        )
    if not (groups := tuple(name for name in recipe.groups if name.casefold() not in names)):
        raise InputError("Every feature group is switched off.")
    if generated is not None and not 0 <= generated <= _MAX_GENERATED:
        raise InputError(f"Generate from 0 to {_MAX_GENERATED:,} prospectuses, not {generated}.")
    return TitleRecipe(groups, recipe.generated if generated is None else generated)
