"""The ways to add a model: run or train one, bring its predictions, or run the lookup baseline."""

from pathlib import Path

import streamlit as st

from templateleak_core.dashboard import scores, state, text
from templateleak_core.dashboard.chooser import typed_path
from templateleak_core.dashboard.training_controls import (
    MODEL_HELP,
    chosen_learners,
    model_label,
    recipe_controls,
    suggestions,
)
from templateleak_core.dashboard.work import reported, show_report
from templateleak_core.demo.folder import is_demo
from templateleak_core.errors import InputError
from templateleak_core.evaluating.roster import Roster
from templateleak_core.extraction.task import find_task, is_for_titles
from templateleak_core.extras import DETECTOR, EXTRACTOR
from templateleak_core.metric import F1, MAP, Metric
from templateleak_core.models.detection import MAX_IMAGE_SIZE, MIN_IMAGE_SIZE, detection_job
from templateleak_core.models.weights import DEMO_MODEL, PRESETS, Weights, find_weights, weights_in
from templateleak_core.predictions.extracted import LINES
from templateleak_core.predictions.files import metric_of, model_names, prediction_files
from templateleak_core.workspace.uploads import store_upload

_OWN = "Your own weights"
_ABOUT = {
    DEMO_MODEL: "Trained on the demo's forms. It comes with TemplateLeak.",
    _OWN: "An ultralytics .pt or .onnx file. A Hugging Face id is downloaded when you press Run.",
}
_LINE_EXAMPLES = """{"page": "form-1.png", "tags": ["B-QUESTION", "B-ANSWER", "I-ANSWER", "O"]}
{"page": "receipt-1.jpg", "fields": {"date": "25/12/2018", "total": "9.00"}}"""
_TITLE_LIST = """NAME.pdf.fintoc4.json: [{"text": "Risk factors", "page": 3}]"""
_TITLE_MODELS = {
    "Train on the training split": "default",
    "Train on it with the paper's features": "paper",
    "The one that comes with TemplateLeak": None,
}
_ABOUT_FFDNET = "Trained on CommonForms. It is downloaded from Hugging Face when you press Run."


def add_model(roster: Roster, metric: Metric) -> None:
    if not roster.dataset.has_boxes and not find_task(roster.dataset):
        text.callout(
            "This data set has no labels to score a model against: no boxes, no key fields, and "
            "no FinTOC lists of titles.",
            "warning",
        )
    own, show, extra = (
        ("Run a detector", _run_detector, DETECTOR)
        if metric is MAP
        else ("Run the title detector", _find_titles, None)
        if is_for_titles(roster.dataset)
        else ("Train an extractor", _train_extractor, EXTRACTOR)
    )
    missing = extra if extra and not extra.installed else None
    titles = [own, "Bring predictions", "Lookup baseline"]
    model, files, baseline = st.tabs(titles, default=titles[1] if missing else own)
    with model:
        if missing:
            text.paragraph(f"{missing.lack} Install it, then reload. The other tabs do without.")
            st.code(missing.command, "sh")
        else:
            show(roster)
    with files:
        _bring_predictions(roster, metric)
    with baseline:
        _run_lookup(roster, metric)
    show_report("add")


def start_demo_baseline(roster: Roster) -> None:
    """Unasked, but only once per visit, so that it can be cancelled or removed."""
    started = st.session_state.setdefault("baselines_started", set())
    if is_demo(roster.dataset.root) and roster.roles and roster.roles not in started:
        started.add(roster.roles)
        if all(job.status().state == "interrupted" for job in roster.baselines()):
            roster.run_baseline(MAP)


def _run_detector(roster: Roster) -> None:
    options = [*PRESETS, _OWN]
    first = DEMO_MODEL if is_demo(roster.dataset.root) else _OWN

    @reported("add")
    def run() -> None:
        typed = st.session_state
        weights = _own_weights() if typed.weights == _OWN else PRESETS[typed.weights]
        detection_job(roster.dataset, roster.split, weights, typed.device, typed.image_size).start()
        state.choose(adding=False)

    with st.container(horizontal=True, vertical_alignment="bottom"):
        chosen = st.selectbox("Detector", options, options.index(first), key="weights", width=190)
        if chosen == _OWN:
            where = "in the data folder" if state.access().restricted else "or Hugging Face id"
            st.text_input(f"File {where}", key="weights_path", placeholder="runs/weights/best.pt")
        st.selectbox(
            "Device",
            ["auto", "cpu", "cuda", "mps"],
            key="device",
            width=110,
            help="auto takes CUDA, then Apple's MPS, then the CPU.",
        )
        st.number_input(
            "Image size (px)",
            MIN_IMAGE_SIZE,
            MAX_IMAGE_SIZE,
            None,
            32,
            key="image_size",
            placeholder="As trained",
            width=170,
        )
        st.button("Run", type="primary", icon=":material/play_arrow:", on_click=run)
    st.caption(f"{_ABOUT.get(chosen, _ABOUT_FFDNET)} It runs in the background, so you can leave.")


def _own_weights() -> Weights:
    typed, access = typed_path("weights_path"), state.access()
    if not typed:
        raise InputError("Give the path of the weights first.")
    return weights_in(access.locate(typed)) if access.restricted else find_weights(typed)


def _train_extractor(roster: Roster) -> None:
    @reported("add")
    def run() -> None:
        typed = st.session_state
        (learner,) = chosen_learners([typed.encoder or ""])
        if not learner.encoder:
            raise InputError(f"{typed.encoder}: is a detector. The Study screen trains those.")
        roster.train(learner, typed.seed)
        state.choose(adding=False)

    with st.container(horizontal=True, vertical_alignment="bottom"):
        st.selectbox(
            model_label(), suggestions(F1), key="encoder", accept_new_options=True, help=MODEL_HELP
        )
        recipe_controls()
        st.button("Train", type="primary", icon=":material/play_arrow:", on_click=run)
    st.caption("It is fine-tuned on the training split in the background, so you can leave.")


def _find_titles(roster: Roster) -> None:
    @reported("add")
    def run() -> None:
        roster.find_titles(_TITLE_MODELS[st.session_state.title_model])
        state.choose(adding=False)

    with st.container(horizontal=True, vertical_alignment="bottom"):
        st.selectbox("Model", list(_TITLE_MODELS), key="title_model", width=400)
        st.button("Run", type="primary", icon=":material/play_arrow:", on_click=run)
    st.caption("It runs in the background, so you can leave.")


def _bring_predictions(roster: Roster, metric: Metric) -> None:
    access = state.access()

    @reported("add")
    def add() -> None:
        typed, paths = typed_path("predictions_path"), list[Path]()
        if typed:
            paths.append(access.locate(typed))
        if uploaded := st.session_state.get("predictions_upload"):
            folder = store_upload([(file.name, file.getvalue()) for file in uploaded])
            results = sorted(f for f in folder.iterdir() if f.suffix.lower() != ".txt")
            if metric is F1 and len(uploaded) > 1:  # A file for each page, or one for each model.
                results = [file for file in results if file.name.lower().endswith(LINES)]
            paths += [*results, *([folder] if len(results) < len(uploaded) else [])]
        if not paths:
            raise InputError("Give a path, or upload the predictions first.")
        for path in paths:
            scores.check_readable(path)
        given = st.session_state.predictions_name.strip()
        for path, name in zip(paths, model_names(paths), strict=True):
            key = roster.add(path, given or name)
        scores.forget_folders()
        if (own := metric_of(prediction_files(paths[-1]))) is not metric:
            state.choose(metric=own.key)
        state.choose(
            adding=False, model=roster.name_of(key), predictions_path="", predictions_name=""
        )

    with st.form("predictions", border=False):
        with st.container(horizontal=True, vertical_alignment="bottom"):
            st.text_input(
                "File or folder "
                + ("in the data folder" if access.restricted else "of predictions"),
                key="predictions_path",
                placeholder="COCO results, ultralytics' predictions.json or YOLO .txt files"
                if metric is MAP
                else "JSON Lines of tags or fields, or files in the data set's own format",
            )
            st.text_input("Name", key="predictions_name", placeholder="The file's", width=170)
            st.form_submit_button("Add", type="primary", on_click=add)
        if not access.restricted:
            kinds = ["json", "jsonl", "gz", "txt", "parquet"]
            st.file_uploader(
                "Or upload", kinds, accept_multiple_files=True, key="predictions_upload"
            )
    if metric is MAP:
        st.caption("Predict at a confidence threshold of 0.001, since a higher one lowers mAP.")
    else:
        st.code(_TITLE_LIST if is_for_titles(roster.dataset) else _LINE_EXAMPLES, "json")


def _run_lookup(roster: Roster, metric: Metric) -> None:
    if roster.roles is None:
        text.paragraph("The lookup baseline needs two splits: one to copy from and one to score.")
        return

    @reported("add")
    def run() -> None:
        roster.run_baseline(metric)
        state.choose(adding=False)

    text.paragraph(metric.lookup + " It needs page images, but no torch." * (metric is MAP))
    st.button("Run the baseline", type="primary", icon=":material/play_arrow:", on_click=run)
