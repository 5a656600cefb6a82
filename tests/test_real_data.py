"""Public data sets, against figures from an independent brute-force script."""

import pytest

from benchmarks import batches, catalogue
from benchmarks.grading import GRADERS
from templateleak_core import audit, load
from templateleak_core.leakage.review.known_groups import pair_scores, read_groups


@pytest.fixture(scope="module")
def irs(real_data):
    return load(real_data("irs-forms"), cache=False)


def test_irs_forms_load_whole(irs):
    assert irs.summary().to_numpy().tolist() == [
        [196, 424, 371, 22_527],
        [54, 144, 109, 4_594],
        [73, 199, 167, 9_554],
    ]
    totals = irs.class_counts.sum(axis=1).to_dict()
    assert totals == {"Text": 31_788, "CheckBox": 4_883, "Signature": 4}
    assert irs.warnings == ()


@pytest.mark.parametrize(
    ("bins", "tau", "counts", "mean", "std"),
    [
        (32, 0.50, (52, 51, 347, 20), 0.497, 0.069),
        (32, 0.60, (46, 46, 369, 20), 0.459, 0.066),
        (32, 0.80, (39, 39, 409, 13), 0.394, 0.062),
        (32, 0.95, (25, 25, 455, 8), 0.317, 0.056),
        (16, 0.80, (42, 42, 389, 17), 0.429, 0.065),
    ],
)
def test_irs_forms_figures(irs, bins, tau, counts, mean, std):
    outcome = audit(irs, bins=bins, tau=tau, permutations=20_000, sweep=()).outcome
    overlap, test = outcome.overlap, outcome.permutation
    found = (
        overlap.overlap_pages,
        overlap.direct_pages,
        outcome.cluster_count,
        outcome.largest_cluster,
    )
    assert found == counts
    # The reference drew 4,000 shuffles, so its own standard error is about 0.001.
    assert (test.null_mean, test.null_std) == pytest.approx((mean, std), abs=0.004)


def test_invoices(real_data):
    result = audit(load(real_data("invoices-coco")), signal="layout")
    assert result.dataset.summary().to_numpy().tolist() == [
        [475, 475, 475, 4_028],
        [144, 144, 144, 1_011],
        [76, 76, 76, 660],
    ]
    assert [outcome.overlap.overlap_pages for outcome in result.sweep] == [0] * 4
    assert result.outcome.cluster_count == 419


def test_the_layout_signal_finds_one_scanned_page(real_data):
    overlap = audit(load(real_data("naf-scans")), signal="layout").overlap
    assert (overlap.overlap_pages, overlap.test_pages) == (1, 99)


def test_funsd(real_data):
    dataset = load(real_data("funsd"))
    result = audit(dataset, signal="questions", permutations=20_000)
    leaking = result.pages().query("slice == 'overlap'")["page"].str.removesuffix(".png")
    assert " ".join(sorted(leaking)) == (
        "82253362_3364 82254765 82837252 83996357 86075409_5410 87093315_87093318 87147607 87428306"
    )
    outcome, test = result.outcome, result.permutation
    assert (result.overlap.test_pages, outcome.cluster_count, outcome.largest_cluster) == (
        50,
        168,
        8,
    )
    assert (test.null_mean, test.null_std) == pytest.approx((0.216, 0.050), abs=0.004)
    for linkage in ("average", "complete"):
        assert audit(dataset, signal="questions", linkage=linkage).outcome.largest_cluster == 4


def test_sroie(real_data):
    dataset = load(real_data("sroie"))
    result = audit(dataset, signal="business")
    assert 253 <= result.overlap.overlap_pages <= 260
    assert (result.overlap.test_pages, result.leaks["same_file"].pages) == (347, 7)
    assert (result.sweep[-1].overlap.overlap_pages, result.sweep[-1].cluster_count) == (253, 307)
    clusters = dict(zip(dataset.fields["company"], result.clusters.labels, strict=True))
    assert clusters["OJC MARKETING SDN BHD"] != clusters["VIVOPAC MARKETING SDN BHD"]


def test_cheques(real_data):
    result = audit(dataset := load(real_data("cheques-yolo")), signal="layout")
    assert dataset.summary()[["pages", "boxes"]].to_numpy().tolist() == [
        [114, 537],
        [28, 118],
        [20, 85],
    ]
    assert (dataset.warnings, result.outcome.cluster_count, result.permutation.z) == ((), 162, None)


@pytest.mark.parametrize(("signal", "least"), [("aligned", 0.83), ("combined", 0.90)])
def test_the_robust_signals_recover_the_scans_form_types(signal, least, real_data):
    dataset = load(real_data("naf-scans"))
    groups = read_groups(dataset.root / "templates.csv", dataset)
    labels = audit(dataset, signal=signal).clusters.labels
    assert pair_scores(labels[groups.pages], groups.templates)[2] >= least


def test_the_robust_signals_link_more_years_and_no_two_forms(irs):
    """Among pages with fields. A Spanish edition is the same form."""

    def linked(signal):
        pages = audit(irs, signal=signal).pages().query("boxes > 0")
        pages["form"] = pages["document"].str.replace(r"(-sp)?-\d{4}.*", "", regex=True)
        clusters = pages.groupby("cluster")
        return (clusters["document"].nunique() - 1).sum(), clusters["form"].nunique().max()

    years, _ = linked("layout")
    for signal in ("aligned", "combined"):
        more, forms = linked(signal)
        assert (more > years, forms) == (True, 1)


@pytest.mark.parametrize(
    "name", ["ad-invoices", "hidden-text", "naf-scans", "funsd", "sroie", "irs-forms"]
)
def test_the_default_meets_its_target(name, real_data):
    """The sets that are all scans take minutes of OCR, and are left to the accuracy benchmark."""
    result = audit(load(real_data(name)))
    grade = GRADERS[name](result.dataset, result.clusters.labels)
    assert grade.passed, grade.text


def test_receipts_are_named_after_their_business_by_their_words_alone(real_data):
    right, count = catalogue.named_after_business(real_data("sroie"), use_fields=False)
    assert right >= 0.8 * count > 40


def test_tax_forms_are_named_and_joined_into_families(real_data):
    pages = catalogue.first_pages(real_data("irs-forms"))
    assert catalogue.named_after_form(pages) >= 0.95 * len(pages)
    assert catalogue.family_scores(pages)[2] >= 0.88


def test_errors_on_one_business_fail_the_gate_and_scattered_ones_do_not(real_data):
    false, businesses = catalogue.gate(real_data("sroie"), models=20)
    assert false <= 1 and all(caught for receipts, caught in businesses if receipts > 5)


def test_faults_planted_in_scanned_forms_are_found(real_data):
    found, flagged = catalogue.planted_conflicts(load(real_data("naf-scans")))
    assert found >= 0.9 and flagged <= 0.02


def test_an_index_of_invoices_recognises_the_next_batch(real_data):
    found = batches.grade(real_data("ad-invoices"))
    assert found["right"] >= 0.92 and found["agreement"] >= 0.97
    assert found["picked"] > found["at random"]
