"""The Evaluate screen's ways to add a model: run or train one, or bring its predictions."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import streamlit as st

from templateleak_core._runtime.install import DETECTOR, EXTRACTOR, Extra
from templateleak_core._runtime.messages import InputError
from templateleak_core._runtime.workspace import store_upload
from templateleak_core.datasets.demo.folder import is_demo
from templateleak_core.experiments.model_list import ModelList
from templateleak_core.experiments.models.detection import detection_job
from templateleak_core.experiments.models.weights import (
    DEMO_MODEL,
    PRESETS,
    Weights,
    find_weights,
    weights_in,
)
from templateleak_core.experiments.predictors import BASELINES
from templateleak_core.scoring.detection.task import DETECTION
from templateleak_core.scoring.extraction.schema import is_for_titles
from templateleak_core.scoring.extraction.task import EXTRACTION
from templateleak_core.scoring.registry import TASKS
from templateleak_core.scoring.sources import model_names, prediction_files, task_of
from templateleak_core.scoring.task import Task
from templateleak_core.ui.dashboard import display, scores, state
from templateleak_core.ui.dashboard.chooser import typed_path
from templateleak_core.ui.dashboard.training_controls import (
    DEVICES,
    MODEL_HELP,
    chosen_configs,
    image_size_input,
    model_label,
    recipe_controls,
    suggested_encoders,
)
from templateleak_core.ui.dashboard.work import catch_errors, show_error

_BRING = "Bring predictions"
_CUSTOM = "Your own weights"
_ABOUT = {
    DEMO_MODEL: "Trained on the demo's forms. It comes with TemplateLeak.",
    _CUSTOM: "An ultralytics .pt or .onnx file. Pressing Run downloads a Hugging Face id.",
}
_TITLE_MODELS = {
    "Train on the training split": "default",
    "Train on it, with only the paper's features": "paper",
    "Use the model that comes with TemplateLeak": None,
}
_DEVICE_HELP = "auto prefers CUDA, then Apple's MPS, then the CPU."
_ABOUT_FFDNET = "Trained on CommonForms. It is downloaded from Hugging Face when you press Run."


def add_model(model_list: ModelList, task: Task) -> None:
    if not any(other.applies_to(model_list.dataset) for other in TASKS):
        display.callout(
            "This data set has no labels to score a model against: no boxes, no key fields, and "
            "no FinTOC lists of titles.",
            "warning",
        )
    panels: dict[str, Callable[[], None]] = {}
    first_shown = _BRING
    if runner := _runner(model_list, task):
        title, show, extra = runner
        if extra and not extra.installed:
            panels[title] = partial(_offer_extra, extra)
        else:
            panels[title], first_shown = partial(show, model_list), title
    panels[_BRING] = partial(_bring_predictions, model_list, task)
    if task in BASELINES:
        panels["Lookup baseline"] = partial(_run_lookup, model_list, task)
    for tab, panel in zip(st.tabs(list(panels), default=first_shown), panels.values(), strict=True):
        with tab:
            panel()
    show_error("add")


def start_demo_baseline(model_list: ModelList) -> None:
    """Start the demo's baseline unasked, but once per visit, so that removing it lasts."""
    started = st.session_state.setdefault("baselines_started", set())
    if is_demo(model_list.dataset.root) and model_list.roles and model_list.roles not in started:
        started.add(model_list.roles)
        if all(job.status().state == "interrupted" for job in model_list.baselines()):
            model_list.run_baseline(DETECTION)


def _runner(
    model_list: ModelList, task: Task
) -> tuple[str, Callable[[ModelList], None], Extra | None] | None:
    """Return the tab that runs this task's models, if any: its title, its widgets, its extra."""
    if task is EXTRACTION and is_for_titles(model_list.dataset):
        return "Run the title detector", _find_titles, None
    return {
        DETECTION: ("Run a detector", _run_detector, DETECTOR),
        EXTRACTION: ("Train an extractor", _train_extractor, EXTRACTOR),
    }.get(task)


def _offer_extra(extra: Extra) -> None:
    display.paragraph(
        f"{extra.missing_message} Install it, then reload. The other tabs work without it."
    )
    st.code(extra.command, "sh")


def _start_button(label: str, start: Callable[[], object]) -> None:
    """Draw the button that starts a job, and closes the panel unless that fails."""

    def start_and_close() -> None:
        start()
        state.choose(adding=False)

    on_click = catch_errors("add", start_and_close)
    st.button(label, type="primary", icon=":material/play_arrow:", on_click=on_click)


def _run_detector(model_list: ModelList) -> None:
    options = [*PRESETS, _CUSTOM]
    first = DEMO_MODEL if is_demo(model_list.dataset.root) else _CUSTOM

    def run() -> None:
        typed = st.session_state
        weights = _typed_weights() if typed.weights == _CUSTOM else PRESETS[typed.weights]
        detection_job(
            model_list.dataset, model_list.split, weights, typed.device, typed.image_size
        ).start()

    with st.container(horizontal=True, vertical_alignment="bottom"):
        chosen = st.selectbox("Detector", options, options.index(first), key="weights", width=190)
        if chosen == _CUSTOM:
            where = "in the data folder" if state.access().restricted else "or Hugging Face id"
            st.text_input(f"File {where}", key="weights_path", placeholder="runs/weights/best.pt")
        st.selectbox("Device", DEVICES, key="device", width=110, help=_DEVICE_HELP)
        image_size_input("Image size (px)", key="image_size", placeholder="As trained", width=170)
        _start_button("Run", run)
    st.caption(f"{_ABOUT.get(chosen, _ABOUT_FFDNET)} It runs in the background, so you can leave.")


def _typed_weights() -> Weights:
    typed, access = typed_path("weights_path"), state.access()
    if not typed:
        raise InputError("Give the path of the weights first.")
    return weights_in(access.locate(typed)) if access.restricted else find_weights(typed)


def _train_extractor(model_list: ModelList) -> None:
    def run() -> None:
        typed = st.session_state
        (config,) = chosen_configs([typed.encoder or ""])
        if not config.encoder:
            raise InputError(f"{typed.encoder}: is a detector. The Study screen trains those.")
        model_list.train(config, typed.seed)

    with st.container(horizontal=True, vertical_alignment="bottom"):
        st.selectbox(
            model_label(),
            suggested_encoders(),
            key="encoder",
            accept_new_options=True,
            help=MODEL_HELP,
        )
        recipe_controls()
        _start_button("Train", run)
    st.caption("It is fine-tuned on the training split in the background, so you can leave.")


def _find_titles(model_list: ModelList) -> None:
    def run() -> None:
        model_list.find_titles(_TITLE_MODELS[st.session_state.title_model])

    with st.container(horizontal=True, vertical_alignment="bottom"):
        st.selectbox("Model", list(_TITLE_MODELS), key="title_model", width=400)
        _start_button("Run", run)
    st.caption("It runs in the background, so you can leave.")


def _bring_predictions(model_list: ModelList, task: Task) -> None:
    access = state.access()

    def add() -> None:
        typed, paths = typed_path("predictions_path"), list[Path]()
        if typed:
            paths.append(access.locate(typed))
        if uploaded := st.session_state.get("predictions_upload"):
            folder = store_upload([(file.name, file.getvalue()) for file in uploaded])
            # Files that are not a whole model each, such as YOLO's, are one model as a folder.
            results = task.whole_model_files(sorted(folder.iterdir()))
            paths += [*results, *([folder] if len(results) < len(uploaded) else [])]
        if not paths:
            raise InputError("Give a path, or upload the predictions first.")
        for path in paths:
            scores.check_readable(path)
        typed_name = st.session_state.predictions_name.strip()
        for path, name in zip(paths, model_names(paths), strict=True):
            key = model_list.add(path, typed_name or name)
        scores.forget_folders()
        if (file_task := task_of(prediction_files(paths[-1]))) is not task:
            state.choose(metric=file_task.key)
        state.choose(
            adding=False, model=model_list.name_of(key), predictions_path="", predictions_name=""
        )

    with st.form("predictions", border=False):
        with st.container(horizontal=True, vertical_alignment="bottom"):
            where = "in the data folder" if access.restricted else "of predictions"
            st.text_input(
                f"File or folder {where}", key="predictions_path", placeholder=task.file_formats
            )
            st.text_input("Name", key="predictions_name", placeholder="The file's name", width=170)
            st.form_submit_button("Add", type="primary", on_click=catch_errors("add", add))
        if not access.restricted:
            kinds = ["json", "jsonl", "gz", "txt", "parquet"]
            st.file_uploader(
                "Or upload them", kinds, accept_multiple_files=True, key="predictions_upload"
            )
    if task.has_confidence:
        st.caption(
            f"Predict at a confidence threshold of 0.001, since a higher one lowers {task.metric}."
        )
    if example := task.example(model_list.dataset):
        st.code(example, "json")


def _run_lookup(model_list: ModelList, task: Task) -> None:
    if model_list.roles is None:
        display.paragraph(
            "The lookup baseline needs two splits: one to copy from and one to score."
        )
        return
    baseline = BASELINES[task]
    display.paragraph(
        f"{baseline.about} It reads the pages' {baseline.inputs}, and needs no torch."
    )
    _start_button("Run the baseline", partial(model_list.run_baseline, task))
