"""Batching under a memory limit, and the choice of device."""

import pytest

from templateleak_core import InputError
from templateleak_core.experiments.models.detector import in_batches
from templateleak_core.experiments.models.runtime import choose_device


def run_with_room_for(limit, batches):
    def run(batch):
        if len(batch) > limit:
            raise MemoryError
        batches.append(batch)
        return [item * 2 for item in batch]

    return dict(in_batches(range(100), lambda item: item % 3, run, 16))


def test_the_batch_is_halved_until_it_fits_and_no_item_is_lost():
    batches = []
    assert run_with_room_for(5, batches) == {item: item * 2 for item in range(100)}
    assert sum(map(len, batches)) == 100
    assert max(map(len, batches)) == 4
    assert all(len({item % 3 for item in batch}) == 1 for batch in batches)


def test_no_room_for_one_page_is_an_error():
    with pytest.raises(InputError, match="too little memory"):
        run_with_room_for(0, [])


def test_auto_takes_cuda_then_mps_then_the_cpu():
    machines = [(2, True), (0, True), (0, False)]
    assert [choose_device("auto", *machine) for machine in machines] == ["cuda:0", "mps", "cpu"]
    with pytest.raises(InputError, match="only on cpu"):
        choose_device("cuda", 0, False)
