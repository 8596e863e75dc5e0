"""`recommend` in a list model's order, and its filters in both orders."""

from collections import Counter

import psycopg2
import pytest

from streamer.clicks.lists.pinning import pin_lists
from tests.clicks.lists.shop import START, aisle_of, event, item, walks
from tests.support.counts import Feed, click
from tests.support.products import add, apply, change

HAD = [each["item"] for each in walks() if each["user"] == "u1"]
LATER = START + 10**7


@pytest.fixture(params=["blend", "popular", "clicks"])
def either(request, fitted):
    fitted.feed.write(
        [click(f"v{n}", item(n % 6, n // 6), n % 7 < 3, time=START) for n in range(360)]
    )
    with fitted.database.transaction() as connection:
        pin_lists(connection, request.param)
    return fitted


def test_a_known_user_goes_on_where_they_left_off(fitted):
    for model in "blend", "pairs", "vectors":
        found = fitted.items("recommend('u1', model => %s)", model)
        assert (len(found), {aisle_of(each) for each in found}) == (10, {1})
        assert not set(found) & set(HAD)
    assert fitted.items("recommend('u1')")[0] == item(1, int(HAD[-1][3:]) + 1)
    assert set(fitted.items("recommend('u1', repeats => true)")) & set(HAD)


def test_three_events_change_a_list_with_no_cycle(fitted):
    session = ["a4-3", "a4-4", "a4-5"]
    assert len({aisle_of(each) for each in fitted.items("recommend('new')")}) > 2
    from_session = fitted.items("recommend(NULL, recent => %s)", ["a4-5", None, *session])
    for user in "new", "u1":
        for each in session:
            fitted.feed.write([event(user, each, LATER)])
        assert fitted.items("recommend(%s)", user)[0] == "a4-6"
    assert fitted.items("recommend('new')") == from_session
    assert not set(from_session) & set(session)
    assert fitted.items("recommend('u2', recent => %s)", session)[0] == "a4-6"
    # What the user liked before still counts.
    assert {aisle_of(each) for each in fitted.items("recommend('u1')")} == {1, 4}


def test_weights_count_and_a_low_rating_only_leaves_its_item_out(fitted):
    fitted.feed.write(
        [event("buyer", "a0-3", LATER, "purchase"), event("buyer", "a5-3", LATER + 1)]
    )
    fitted.feed.write([event("viewer", "a0-3", LATER), event("viewer", "a5-3", LATER + 1)])
    assert [fitted.items("recommend(%s)", user)[0] for user in ("buyer", "viewer")] == [
        "a0-4",
        "a5-4",
    ]
    popular = fitted.items("recommend(NULL, 11)")
    ratings = Feed(fitted.database, "ratings", positive_rating=4)
    ratings.write([{"user": "critic", "item": popular[0], "rating": 1}])
    assert fitted.items("recommend('critic')") == popular[1:]


def test_many_users_lift_a_new_item_at_once_and_one_user_never(fitted):
    fitted.feed.write([click("bot", "spam", time=START + 10**6)] * 500)
    fitted.feed.write([event("bot", each, START) for each in ["a3-3", "spam"] * 250])
    fitted.feed.write([click(f"fan{n}", "hit", time=START + 10**6) for n in range(100)])
    for _ in range(2):
        for model in "popular", "blend":
            found = fitted.items("recommend(NULL, model => %s)", model)
            assert (found[0], "spam" in found) == ("hit", False)
        assert "spam" not in fitted.items("recommend(NULL, 5, recent => '{a3-3}')")
        fitted.cycle()


def test_a_rising_item_takes_a_place_in_personal_and_filtered_lists(fitted):
    add(fitted.database, [("hit", "hit", "Garden > A1")], 101)
    before = fitted.items("recommend('u1')")
    fitted.feed.write([click("bot", "spam", time=START + 10**6)] * 500)
    assert fitted.items("recommend('u1')") == before
    fitted.feed.write([click(f"fan{n}", "hit", time=START + 10**6) for n in range(30)])
    assert fitted.items("recommend('u1')") == [*before[:9], "hit"]
    for call in "NULL, category => 'Garden'", "'u1', explore => 0.1", "'u1', explore => 1":
        found = fitted.items(f"recommend({call})")
        assert (len(found), "hit" in found) == (10, True)
    for call in "'fan1'", "'u1', category => 'Home'", "'u1', exclude => '{hit}'", "'u1', 1":
        assert "hit" not in fitted.items(f"recommend({call})")


@pytest.mark.parametrize("other_items", [0, 10, 400])
def test_one_user_lifts_no_item_by_a_large_weight_or_by_many_items(fitted, other_items):
    end = START + 10**6
    many = [event("bot", f"spam{n}", end + n) for n in range(other_items)]
    bought = [event("bot", each, end + 999, "purchase") for each in ("a3-3", "spam")]
    Feed(fitted.database, "heavy", weights={"view": 1, "purchase": 1000}).write(many + bought)
    fitted.cycle()
    for model in "popular", "recent", "blend":
        found = fitted.items("recommend(NULL, model => %s)", model)
        assert found[0] != "a3-3"
        assert not any(each.startswith("spam") for each in found)
    for call in "recommend(NULL, 2, recent => '{a3-3}')", "similar_items('a3-3', 3)":
        assert not any(each.startswith("spam") for each in fitted.items(call))


def test_ineligible_products_leave_and_return_at_once(either):
    first = either.items("recommend('u1')")
    gone, out, old = (
        change(each, "x", "Garden", source=100, offset=999, time=1) for each in first[:3]
    )
    apply(
        either.database,
        gone._replace(categories=None),
        out._replace(available=False),
        old._replace(expires_us=1),
    )
    sizes = {"10": 10, "category => 'Garden'": 10, "explore => 1": 10, f"10, ARRAY{first}": 7}
    for options, size in (sizes | {"NULL": 180 - len(HAD) - 3}).items():
        found = either.items(f"recommend('u1', {options})")
        assert (len(found), set(found) & set(first[:3])) == (size, set())
    apply(either.database, *(each._replace(offset=1000, time_us=2) for each in (gone, out, old)))
    assert either.items("recommend('u1')") == first


def test_a_filtered_list_is_full_when_enough_items_qualify(either):
    add(either.database, [(f"new{n}", "new", "Home > A2 > New") for n in range(5)], 101)
    aisle = {item(2, shelf) for shelf in range(30)}
    new = {f"new{n}" for n in range(5)}
    assert len(aisle & set(either.items("recommend('u1', 5, category => 'Home > A2')"))) == 5
    assert set(either.items("recommend('u1', 99, category => 'Home > A2')")) == aisle | new
    assert either.items("recommend('u1', category => 'Hom')") == []
    assert set(either.items("recommend('u1', 9, '{a2-1,a3-1}', 'Home')")) == {"a2-1"}

    everything = either.items("recommend('u1', NULL)")
    assert len(everything) == 185 - len(HAD)
    rest = either.items("recommend('u1', exclude => %s)", [None, *everything[:-12]])
    assert (len(rest), set(rest) <= set(everything[-12:])) == (10, True)


def test_skip_shown_leaves_out_what_was_shown_lately(either):
    first = either.items("recommend('u1')")
    shown = [event("u1", each, None, "impression") for each in first[:4]]
    either.feed.write([*shown, event("u1", first[4], START, "impression")])
    found = either.items("recommend('u1', 200, skip_shown => '1 hour')")
    assert set(first) - set(found) == set(first[:4])
    assert len(either.items("recommend('u1', skip_shown => '1 hour')")) == 10


def test_explore_gives_its_share_to_items_with_few_events(either):
    add(either.database, [(f"new{n}", "new", "Home > A2") for n in range(20)], 101)
    usual, seen = either.items("recommend('u1')"), Counter()
    for _ in range(40):
        found = either.items("recommend('u1', explore => 0.3)")
        assert (len(found), set(usual[:7]) <= set(found)) == (10, True)
        seen.update(each for each in found if each.startswith("new"))
    assert seen.total() > 70
    assert len(seen) > 8


def test_with_among_unknown_items_come_last(fitted):
    best = fitted.items("recommend('u1')")[0]
    few = ["unknown", "a4-4", HAD[0], best, None, "a4-4"]
    for among in few, few + [f"z{n}" for n in range(2000)]:
        assert fitted.items("recommend('u1', 3, %s)", among) == [best, "a4-4", "unknown"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("explore => 2", "from 0 to 1"),
        ("skip_shown => '-1 hour'", "must not be negative"),
        ("model => 'best'", "choose from popular, recent"),
    ],
)
def test_bad_arguments_are_named(empty, options, message):
    with pytest.raises(psycopg2.DataError, match=message):
        empty.items(f"recommend('u', {options})")
