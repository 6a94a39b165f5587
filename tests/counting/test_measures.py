from dataclasses import replace

import numpy as np
from counting.drawn_seeds import counter_of, ellipses, photo_of

GRID = [(40 + 60 * (at % 6), 40 + 60 * (at // 6), 40, 20, 0.4 * at) for at in range(12)]


def test_what_is_not_a_seed_is_drawn_and_listed_but_not_counted():
    found = ellipses([*GRID, (200, 220, 90, 90, 0)], others=[12])
    result = counter_of(found).count(photo_of(found))
    assert (result.counts, result.doubt) == ({"seed": 12}, "")
    assert [(row["x"], row["class"]) for row in result.not_counted] == [(200, "not a seed")]
    np.testing.assert_array_equal(result.seeds[3].outlines, found.outlines[3:4])
    assert (result.draw()[220, 240:250] == 255).all(axis=1).any()


def test_a_count_in_doubt_says_so_first():
    found = replace(ellipses(GRID), scores=np.full(12, 0.3))
    result = counter_of(found).count(photo_of(found))
    assert result.doubt
    assert result.note.startswith(f"doubtful: {result.doubt}")
