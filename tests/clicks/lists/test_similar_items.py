import psycopg2
import pytest

from tests.clicks.lists.shop import aisle_of, event
from tests.support.products import add, apply, change


def test_similar_items_are_those_that_the_same_users_liked(fitted):
    found = fitted.items("similar_items('a2-10')")
    assert len(found) == 10
    assert {aisle_of(item) for item in found} == {2}
    assert {"a2-9", "a2-11"} <= set(found[:5])
    assert "a2-10" not in fitted.items("similar_items('a2-10', NULL)")


def test_a_category_is_filled_and_ineligible_products_leave_at_once(fitted):
    garden = fitted.items("similar_items('a2-10', 40, 'Garden')")
    assert (len(garden), {aisle_of(item) % 2 for item in garden}) == (40, {1})
    apply(fitted.database, change("a2-11", source=100, offset=999, time=1))
    found = fitted.items("similar_items('a2-10')")
    assert (len(found), "a2-11" in found) == (10, False)


def test_title_and_category_stand_in_for_a_product_with_no_events(fitted):
    new = [("new", "thing3 size7 red", "Garden > A3"), ("odd", "zzz", "Home > A4")]
    add(fitted.database, new, 101)
    found = fitted.items("similar_items('new')")
    assert (found[0], len(found), {aisle_of(item) for item in found}) == ("a3-7", 10, {3})
    assert [aisle_of(item) for item in fitted.items("similar_items('odd', 5)")] == [4] * 5


def test_arguments(empty):
    assert empty.items("similar_items('a')") == empty.items("similar_items(NULL)") == []
    empty.feed.write([event("u", "a"), event("u", "b"), event("v", "alone")])
    empty.cycle()
    assert empty.items("similar_items(item_id => 'a', k => 5)") == ["b"]
    for call in "'a', 0", "'alone'", "'unknown'", "'a', 5, 'No such category'":
        assert empty.items(f"similar_items({call})") == []
    with pytest.raises(psycopg2.DataError, match="must not be negative"):
        empty.items("similar_items('a', -1)")
