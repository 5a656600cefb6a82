"""How far reviewers agree."""

from itertools import combinations

import numpy as np
import pandas as pd


def agreement(labels: pd.DataFrame) -> pd.DataFrame:
    """For each two reviewers: their common `pairs`, the share `agreed`, and Cohen's `kappa`.

    Each one's last answer on a pair counts, however the pair was drawn. Unsure is a third answer.
    """
    sides = np.sort(labels[["first", "second"]].to_numpy(np.int64), axis=1)
    paired = labels.assign(pair=sides[:, 0] << 32 | sides[:, 1])
    last = paired.drop_duplicates(["pair", "reviewer"], keep="last")
    table, rows = last.pivot(index="pair", columns="reviewer", values="answer"), []
    for first, second in combinations(table.columns, 2):
        if len(both := table[[first, second]].dropna()):
            agreed = float((both[first] == both[second]).mean())
            shares = [both[name].value_counts(normalize=True) for name in (first, second)]
            chance = float((shares[0] * shares[1]).sum())
            kappa = (agreed - chance) / (1 - chance) if chance < 1 else np.nan
            rows.append((first, second, len(both), agreed, kappa))
    return pd.DataFrame(rows, columns=["first", "second", "pairs", "agreed", "kappa"])
