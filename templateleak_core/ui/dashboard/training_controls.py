"""The widgets that say what to train and how, on the Evaluate and the Study screen."""

from collections.abc import Sequence
from typing import Any

import streamlit as st

from templateleak_core._runtime.messages import InputError
from templateleak_core.experiments.models.detection import MAX_IMAGE_SIZE, MIN_IMAGE_SIZE
from templateleak_core.experiments.training.config import (
    SMALL_ENCODER,
    UNTRAINED_DETECTORS,
    TrainingConfig,
    training_config,
)
from templateleak_core.experiments.training.recipe import MAX_EPOCHS, PRESET_NAMES
from templateleak_core.ui.dashboard import state

DEVICES = ("auto", "cpu", "cuda", "mps")
MODEL_HELP = (
    "Pick one, or type your own. The first is small enough for a CPU. A Hugging Face id is "
    "downloaded when you press the button."
)
_ENCODERS = (
    SMALL_ENCODER,
    "google-bert/bert-base-uncased",
    "FacebookAI/roberta-base",
    "albert/albert-base-v2",
    "microsoft/layoutlm-base-uncased",
    "SCUT-DLVCLab/lilt-roberta-en-base",
    "microsoft/layoutlmv3-base",
)


def model_label() -> str:
    return "Model in the data folder" if state.access().restricted else "Model, by id or path"


def suggested_encoders() -> list[str]:
    return [] if state.access().restricted else list(_ENCODERS)


def image_size_input(label: str, **options: Any) -> None:
    st.number_input(label, MIN_IMAGE_SIZE, MAX_IMAGE_SIZE, None, 32, **options)


def recipe_controls() -> None:
    with st.popover("Recipe", icon=":material/settings:"):
        preset = st.selectbox(
            "Preset",
            PRESET_NAMES,
            key="preset",
            persist_state="session",
            help="quick suits a CPU. paper, for extractors, trains for 80 epochs or more.",
        )
        st.number_input(
            "Epochs",
            1,
            MAX_EPOCHS,
            None,
            key="epochs",
            persist_state="session",
            placeholder="3, or 20 for a detector",
            disabled=preset != PRESET_NAMES[0],
        )
        st.selectbox(
            "Learning rate",
            [None, 1e-3, 3e-4, 1e-4, 5e-5, 2e-5],
            format_func=lambda rate: f"{rate:.0e}" if rate else "The preset's",
            key="rate",
            persist_state="session",
            help="The quick preset's rate suits a small model. Use 5e-05 for a base-sized one.",
        )
        st.selectbox("Device", DEVICES, key="training_device", persist_state="session")
        image_size_input(
            "A detector's image size (px)",
            key="training_size",
            persist_state="session",
            placeholder="640",
        )


def chosen_configs(models: Sequence[str]) -> list[TrainingConfig]:
    """Return a config for each distinct model, with the recipe that `recipe_controls` shows."""
    typed, access = st.session_state, state.access()
    if not any(names := [model.strip().strip('"') for model in models]):
        raise InputError("Choose a model first.")
    if access.restricted:
        names = [
            name if name in UNTRAINED_DETECTORS else str(access.locate(name)) for name in names
        ]
    epochs = typed.epochs if typed.preset == PRESET_NAMES[0] else None
    recipe = typed.preset, epochs, typed.rate, typed.training_device, typed.training_size
    return list(dict.fromkeys(training_config(name, *recipe) for name in names))
