"""Time whole audits of CommonForms' size, beside two scripts of the paper's pipeline.

    python -m benchmarks.audit [FOLDER] [--runs 3] [--tenfold]

The data set is generated in FOLDER unless it is there already. Under the layout signal, each line
gives the error in the overlap, in points at each τ, against an all-pairs computation that shares no
code with the audit.
"""

import tempfile
from functools import partial

from benchmarks.processes import LAYOUT, Measured, audit, generated, measure, median, parser

LIBRARIES = ("rensa", "datasketch")
TITLES = ("parquet", "COCO JSON", "parquet, seen before", *(f"{name} script" for name in LIBRARIES))


def overlaps(run: Measured) -> list[float]:
    return [row["overlap"]["fraction"] for row in run.output["sweep"]]


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--tenfold", action="store_true", help="also 4.9 million pages")
    arguments = options.parse_args()
    folder, runs = generated(arguments.folder), arguments.runs
    parquet = folder / "parquet"
    script = partial(measure, "benchmarks.paper_script", parquet)
    exact = overlaps(script("all-pairs"))
    print("Exact overlap:", *(f"{fraction:.2%}" for fraction in exact))
    with tempfile.TemporaryDirectory() as home:
        audit(parquet, LAYOUT, home=home)  # Compiles the kernels and fills the cache.
        audit(parquet, home=home)
        # The runs alternate, since the machine's speed drifts.
        rounds = [
            (
                audit(parquet, LAYOUT),
                audit(folder / "coco", LAYOUT),
                audit(parquet, LAYOUT, home=home),
                *map(script, LIBRARIES),
                audit(parquet),
                audit(parquet, home=home),
            )
            for _ in range(runs)
        ]
    *medians, default, default_again = [median(column) for column in zip(*rounds, strict=True)]
    ours = medians[0]
    for title, run in zip(TITLES, medians, strict=True):
        errors = (f"{100 * (a - b):+7.2f}" for a, b in zip(overlaps(run), exact, strict=True))
        print(f"{title:<22}{run} {run.seconds / ours.seconds:6.1f}× ", *errors, flush=True)
    for title, run in (("default signal", default), ("default, seen before", default_again)):
        print(f"{title:<22}{run} {medians[-1].seconds / run.seconds:6.1f}× quicker than datasketch")
    if arguments.tenfold:
        large = audit(generated(folder / "tenfold", "--scale=10", "--no-coco") / "parquet", LAYOUT)
        ratios = large.seconds / ours.seconds, large.gigabytes / ours.gigabytes
        print(
            f"{'ten times the size':<22}{large} {ratios[0]:6.1f}× and {ratios[1]:.1f}× the memory"
        )


if __name__ == "__main__":
    main()
