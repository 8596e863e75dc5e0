"""The list cycle on a real cluster."""

import pytest

from tests.clicks.lists import shop

LISTS = "SELECT user_id, item_ids[1] FROM streamer_data.user_lists"


@pytest.mark.system
def test_two_workers_find_what_one_process_does(empty, dask_scheduler):
    empty.feed.write(list(shop.walks()))
    empty.cycle()
    figures, lists = empty.ndcg(), set(empty.sql(LISTS))
    empty.cycle_from_nothing(dask_scheduler=dask_scheduler)
    assert empty.ndcg() == pytest.approx(figures, abs=0.002)
    assert len(lists & set(empty.sql(LISTS))) > 0.99 * len(lists) > 500
    assert empty.sql("SELECT count(*) FROM streamer_data.item_lists") == [(180,)]

    empty.feed.write([shop.event(f"u{n}", "new", shop.START + 10**6) for n in range(1, 60, 6)])
    assert empty.cycle(dask_scheduler=dask_scheduler)
    assert len(empty.sql(LISTS)) == 610
    assert shop.aisle_of(empty.items("similar_items('new')")[0]) == 1
