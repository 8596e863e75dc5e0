from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from sklearn import metrics

from streamer.catalogue import classifier
from streamer.catalogue import sample as category_sample
from streamer.catalogue.cycle import run_cycle
from streamer.catalogue.model import fitting
from streamer.catalogue.model.finalists import SIGNALS, ClassifierParameters, describe
from streamer.catalogue.model.folds import fold_of, held_out
from streamer.catalogue.model.metrics import calibration_error, measure
from streamer.catalogue.model.tuning import log_loss
from streamer.config.settings import Settings
from streamer.demo.catalogue import catalogue
from streamer.errors import ConflictError
from streamer.features import migrate
from tests.support.products import add, apply, change


def read_sample(database):
    with database.transaction(snapshot=True) as connection:
        return category_sample.read_sample(connection, classifier.read_state(connection))


def noisy_catalogue(size, seed):
    """A third of the products are filed at random, so plain naive Bayes is far too sure."""
    products, chance = catalogue(size, seed), np.random.default_rng(seed)
    filed = pl.when(pl.Series(chance.random(size) < 0.3)).then(pl.col("category").shuffle(seed))
    return products.with_columns(category=filed.otherwise("category"))


def served(database, products):
    """The first category's probability for each title, and whether it is right."""
    with database.transaction() as connection:
        found = classifier.classify(connection, products["title"], 1)
    return found["probability"].to_numpy(), (found["category"] == products["category"]).to_numpy()


def test_figures_are_those_of_classify_without_the_held_out_products(database, sql, monkeypatch):
    def publish_what_was_measured(connection, model, publish=classifier.publish):
        publish(connection, replace(model, networks=model.networks[:1]))

    monkeypatch.setattr(classifier, "publish", publish_what_was_measured)
    # More categories than finalists, in paths, and titles with asides.
    products = noisy_catalogue(1500, 0).with_columns(
        category=pl.format("{} > {}", "category", pl.col("title").str.head(1)),
        description=pl.format("item {}", "id"),
    )
    apply(database, *(change(*row[:3], description=row[3]) for row in products.rows()))
    run_cycle(database, Settings())
    tested = sql(
        "SELECT id FROM streamer_data.products"
        " WHERE hashtext(replace(lower(title COLLATE \"C\"), ' ', '')) & 7 = 0"
    )
    test = products.filter(pl.col("id").is_in([id for (id,) in tested]))
    apply(database, *(change(id, offset=1) for id in test["id"]))
    # The worker's figures are without guesses at unknown words.
    sql("UPDATE streamer_data.classifier SET tunable = false")

    confidence, right = served(database, test)
    [figures] = sql(
        "SELECT test_products, train_products, top1, calibration_error"
        " FROM streamer.category_evaluations"
    )
    expected = test.height, 1500 - test.height, right.mean(), calibration_error(confidence, right)
    assert figures == pytest.approx(expected, abs=1e-9)
    assert sql("SELECT model FROM streamer.category_model") == [("tuned",)]
    assert sql("SELECT sum(test_products) FROM streamer.category_metrics") == [(test.height,)]
    [(confused,)] = sql("SELECT sum(products)::integer FROM streamer.category_confusions")
    assert 0 < confused <= (~right).sum()


def test_tuning_makes_probabilities_trustworthy(database):
    add(database, noisy_catalogue(4000, 0).rows())
    unseen = noisy_catalogue(2000, 1)
    before = served(database, unseen)
    run_cycle(database, Settings())
    after = served(database, unseen)
    assert calibration_error(*after) < 0.05 < 0.2 < calibration_error(*before)
    assert after[1].mean() > before[1].mean() - 0.005


def test_identical_titles_stay_on_one_side(database, sql):
    # Only a copy of a title could tell its category.
    rows = [
        (f"{n} {copy}", f"{n}" + " " * copy, f"c{n % 10}") for n in range(800) for copy in (0, 1)
    ]
    add(database, rows)
    run_cycle(database, Settings())
    [(top1,)] = sql("SELECT top1 FROM streamer.category_evaluations")
    assert top1 < 0.3


def test_a_cycle_runs_only_after_a_change(database, sql):
    def runs_after(**settings):
        run_cycle(database, Settings(**settings))
        return len(sql("TABLE streamer.category_evaluations"))

    assert runs_after() == 0
    add(database, catalogue(300).rows())
    assert [runs_after(), runs_after()] == [1, 1]
    assert [runs_after(category_alpha=0.5), runs_after(category_alpha=0.5)] == [2, 2]
    assert sql("SELECT model, alpha FROM streamer.category_model") == [("tuned", 0.5)]
    apply(database, change("p1", offset=999))
    assert runs_after() == 3


@pytest.mark.parametrize(
    ("rows", "note"),
    [
        ([(f"p{n}", f"shoe {n}", "A") for n in range(200)], "one category"),
        ([("a", "shoe", "A"), ("b", "shoe", "B")], "too few"),
        ([(f"p{n}", "shoe", "AB"[n % 2]) for n in range(2000)], "too few"),
    ],
)
def test_too_little_to_measure_gives_a_note(database, sql, rows, note):
    add(database, rows)
    run_cycle(database, Settings())
    [(top1, found)] = sql("SELECT top1, note FROM streamer.category_evaluations")
    assert top1 is None
    assert note in found
    assert sql("SELECT model FROM streamer.category_model") == [("textbook",)]


def test_a_fit_is_dropped_if_textbook_was_chosen_meanwhile(database, sql, monkeypatch):
    def tune_while_migrating(*arguments, tune=fitting.tune):
        migrate(database, Settings(category_model="textbook"))
        return tune(*arguments)

    monkeypatch.setattr(fitting, "tune", tune_while_migrating)
    add(database, catalogue(300).rows())
    with pytest.raises(ConflictError, match="settings changed"):
        run_cycle(database, Settings())
    assert sql("SELECT model, temperature FROM streamer.category_model") == [("textbook", 1)]


def test_a_chosen_alpha_holds_until_it_is_handed_back(database, sql):
    def model_after_a_cycle():
        run_cycle(database, Settings())
        return sql("SELECT model, alpha FROM streamer.category_model")[0]

    migrate(database, Settings(category_alpha=1))
    add(database, catalogue(300).rows())
    assert model_after_a_cycle() == ("tuned", 1)
    migrate(database, Settings(category_model="textbook"))
    assert model_after_a_cycle() == ("textbook", 1)
    migrate(database, Settings(category_alpha="auto"))
    assert model_after_a_cycle() == ("textbook", 0.03)
    migrate(database, Settings(category_model="tuned"))
    model, alpha = model_after_a_cycle()
    assert (model, alpha in (1, 0.03)) == ("tuned", False)


def test_old_runs_go_only_when_asked_and_the_latest_stays(database, sql):
    add(database, noisy_catalogue(200, 0).rows())
    for alpha in (1, 2):
        run_cycle(database, Settings(category_model="textbook", category_alpha=alpha))
    sql("UPDATE streamer_data.category_runs SET finished_at = now() - interval '10 days'")
    for days, left in ((None, [1, 2]), (20, [1, 2]), (5, [2])):
        run_cycle(database, Settings(evaluation_retention_days=days))
        for view in ("evaluations", "metrics", "confusions"):
            assert sql(f"SELECT array_agg(DISTINCT run_id) FROM streamer.category_{view}") == [
                (left,)
            ]


@pytest.mark.parametrize(
    ("harm", "figure"),
    [
        ({"word_offsets": np.eye(9)[0] * 20}, "accuracy for titles"),
        ({"temperature": 1e4, "signal_weights": np.eye(10)[0] / 1e3}, "log loss for titles"),
        ({"prior_offsets": np.eye(9)[0] * 14}, "for short queries"),
    ],
)
def test_tuning_that_does_harm_is_held_back_until_it_stops(
    database, sql, monkeypatch, harm, figure
):
    def harmful(*arguments, tune=fitting.tune):
        return replace(tune(*arguments), **harm)

    def after_a_cycle():
        apply(database, change(next(ids), offset=9999))
        run_cycle(database, Settings())
        return sql(
            "SELECT model, state, message FROM streamer.category_model, streamer.health"
            " WHERE name = 'categories'"
        )[0]

    products = catalogue(800)
    ids = iter(products["id"])
    add(database, products.rows())
    assert after_a_cycle()[:2] == ("tuned", "ok")
    with monkeypatch.context() as patch:
        patch.setattr(fitting, "tune", harmful)
        model, state, message = after_a_cycle()
    assert (model, state) == ("textbook", "warning")
    assert figure in message
    assert after_a_cycle()[:2] == ("tuned", "ok")


def splintered_catalogue():
    """Most categories are one product's own, as where the last level of a path is the title.

    The five products of `Sunglasses` compete with many such, which a held-out title can never
    belong to. So on titles alone, favouring `Sunglasses` whatever the words seems to cost nothing.
    """
    random = np.random.default_rng(0)

    def word():
        return "".join(random.choice(list("bcdfghklmnprtvz"), 6))

    def own_category(title):
        return [(title, title)]

    rows, common = [], [word() for _ in range(12)]
    for _ in range(5):
        brand = word()
        rows += [(f"{brand} aviator sunglasses", "Sunglasses")]
        rows += own_category(f"{word()} {brand} aviator sunglasses")
    for _ in range(60):
        rows += own_category(f"{word()} aviator sunglasses") + own_category(f"{word()} usb cable")
    for line in (word() for _ in range(40)):
        rows += [(" ".join([line, *random.choice(common, 4)]), line) for _ in range(6)]
    return [(str(n), *row) for n, row in enumerate(rows)]


def test_a_small_category_does_not_win_short_queries_that_it_has_no_word_of(database, sql):
    add(database, splintered_catalogue())
    run_cycle(database, Settings())
    assert sql("SELECT model FROM streamer.category_model") == [("tuned",)]
    for query in ("usb cable", "cable", "usb"):
        [(category,)] = sql("SELECT category FROM streamer.classify(%s, 1)", query)
        assert "usb cable" in category


def test_details_are_kept_for_twenty_runs(database, sql):
    add(database, catalogue(60).rows())
    for run in range(22):
        run_cycle(database, Settings(category_model="textbook", category_alpha=run + 1))
    assert sql("SELECT min(run_id), max(run_id) FROM streamer.category_metrics") == [(3, 22)]
    assert len(sql("TABLE streamer.category_evaluations")) == 22


@pytest.mark.parametrize(("limit", "value"), [("MOST_PRODUCTS", 400), ("_MOST_TEXT_BYTES", 15_000)])
def test_the_sample_is_bounded(database, monkeypatch, limit, value):
    monkeypatch.setattr(category_sample, limit, value)
    add(database, catalogue().rows())
    sample = read_sample(database)
    assert 300 < len(sample.labels) < 500
    assert fold_of(sample, 0, sample.titles, held_out(sample, 0)).products.sum() > 1900


def test_the_gradient_matches_finite_differences(database):
    add(database, noisy_catalogue(400, 0).rows())
    sample = read_sample(database)
    network, chance = fitting.fit(sample, None, 0.03).networks[1], np.random.default_rng(0)
    finalists = fitting.Finalists.joined(
        [
            describe(sample, fold_of(sample, 1, cues, held_out(sample, 1)), network)
            for cues in (sample.titles, sample.queries)
        ]
    )
    cuts = np.cumsum([5, 5, len(SIGNALS), len(SIGNALS), 9, 9])

    def loss(point):
        (alpha, prior, temperature, growth, noise), *rest = np.split(point, cuts)
        scalars = np.exp(alpha), prior, np.exp(temperature), growth, np.exp(noise - 2)
        return log_loss(finalists, ClassifierParameters(*scalars, *rest))

    point, direction = chance.normal(0, 0.2, (2, cuts[-1] + len(sample.words)))
    for part in np.split(np.arange(len(point)), [1, 2, 3, 4, *cuts]):
        step = np.zeros_like(point)
        step[part] = direction[part] * 1e-5
        rise = (loss(point + step)[0] - loss(point - step)[0]) / 2
        assert loss(point)[1] @ step == pytest.approx(rise, rel=1e-5)


def test_metrics_agree_with_scikit_learn():
    chance = np.random.default_rng(0)
    labels = chance.integers(0, 6, 500)
    probabilities = chance.dirichlet(np.ones(6), 500) + 0.2 * np.eye(6)[labels]
    probabilities /= 1.2
    figures = measure(probabilities, labels, pl.Series(list("abcdef")))
    predicted = probabilities.argmax(axis=1)
    del figures.overall["calibration_error"]
    assert figures.overall == pytest.approx(
        {
            "top1": metrics.accuracy_score(labels, predicted),
            "top3": metrics.top_k_accuracy_score(labels, probabilities, k=3),
            "macro_f1": metrics.f1_score(labels, predicted, average="macro"),
            "macro_auc": metrics.roc_auc_score(labels, probabilities, multi_class="ovr"),
        }
    )
    precision, recall, _, _ = metrics.precision_recall_fscore_support(labels, predicted)
    np.testing.assert_allclose(figures.by_category["precision", "recall"], np.c_[precision, recall])
    mistakes = metrics.confusion_matrix(labels, predicted) * (1 - np.eye(6))
    assert figures.confusions["products"].to_list() == sorted(mistakes[mistakes > 0], reverse=True)


def test_calibration_error_by_hand():
    confidence, right = np.array([0.9, 0.9, 0.5, 0.5]), np.array([True, False, True, False])
    assert calibration_error(confidence, right) == pytest.approx(0.2)
