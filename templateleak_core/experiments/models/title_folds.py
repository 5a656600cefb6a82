"""The job that cross-validates the title detector, by document and by template."""

import os
from pathlib import Path

import msgspec

from templateleak_core._runtime.cache import key
from templateleak_core._runtime.jobs import Job, Reporter, Spec, jobs_about
from templateleak_core.leakage.result import Audit
from templateleak_core.titles.examples import LabelledPdf, labelled_pdfs, read_examples
from templateleak_core.titles.fitting import validate
from templateleak_core.titles.groups import DEFAULT_FOLDS, TitleRecipe, title_recipe

KIND = "title-folds"


class _Request(msgspec.Struct, frozen=True):
    root: bytes
    recipe: TitleRecipe
    documents: list[LabelledPdf]
    templates: dict[int, int]


def file_templates(audit: Audit) -> dict[int, int]:
    """Return each file's group. Files that share a template or a document share a group."""
    return dict(zip(audit.dataset.page_files.tolist(), audit.groups().tolist(), strict=True))


def folds_job(audit: Audit, preset: str) -> Job:
    dataset, recipe = audit.dataset, title_recipe(preset, generated=0)
    request = _Request(
        os.fsencode(dataset.root), recipe, labelled_pdfs(dataset), file_templates(audit)
    )
    spec = Spec(KIND, "Cross-validation", _subject(audit), _inputs(audit, preset), {})
    return Job.create(spec, {"order": request})


def latest_folds_job(audit: Audit, preset: str) -> Job | None:
    jobs = jobs_about(_subject(audit))
    inputs = _inputs(audit, preset) if jobs else None
    return next((job for job in reversed(jobs) if job.spec.inputs == inputs), None)


def work(job: Job, reporter: Reporter) -> None:
    request = job.record("order", _Request)
    progress = reporter.progress(sum(document.pages for document in request.documents))
    examples, warnings = read_examples(Path(os.fsdecode(request.root)), request.documents, progress)
    reporter.update(warnings=tuple(warnings))
    groups = request.recipe.groups
    job.save_result(validate(examples, request.templates, groups, [], DEFAULT_FOLDS, 0, progress))


def _subject(audit: Audit) -> str:
    return f"{KIND}-{audit.dataset.files_stamp}"


def _inputs(audit: Audit, preset: str) -> dict[str, object]:
    return {"preset": preset, "templates": key(list(file_templates(audit).items()))}
