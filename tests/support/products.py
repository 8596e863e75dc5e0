"""Products straight into the store, and the counts that plain Python expects of them."""

import math
from collections import Counter, defaultdict

from streamer.catalogue.products import apply_products
from streamer.records import ProductChange


def change(id, title="", category=None, *, description="", source=1, partition=0, offset=0, time=0):
    """Without a category, a deletion. A tuple is several, and an empty one an offer."""
    category = (category,) if isinstance(category, str) else category
    return ProductChange(source, partition, offset, time, id, title, description, category)


def apply(database, *changes):
    with database.transaction() as connection:
        apply_products(connection, changes)


def add(database, rows, source=1):
    """Rows of id, title and category."""
    apply(database, *(change(*row, source=source, offset=n) for n, row in enumerate(rows)))


def tokens_of(sql, texts):
    query = "SELECT streamer.tokens(t) FROM unnest(%s::text[]) WITH ORDINALITY u (t, n) ORDER BY n"
    return [tokens for (tokens,) in sql(query, list(texts))]


def stored(sql):
    """Products by category, counts by category and word, and the vocabulary's size."""
    counts = sql("SELECT category, word, count FROM streamer.word_probabilities")
    return (
        dict(sql("SELECT category, products FROM streamer.category_priors")),
        {(category, word): count for category, word, count in counts},
        sql("SELECT vocabulary FROM streamer.category_model")[0][0],
    )


def recount(sql, products):
    """What `stored` should give if exactly these count."""
    titles = tokens_of(sql, (product.title for product in products))
    descriptions = tokens_of(sql, (product.description for product in products))
    counts = Counter(
        (category, word)
        for product, title, description in zip(products, titles, descriptions, strict=True)
        for category in product.categories
        for word in {*title, *description}
    )
    categories = Counter(category for product in products for category in product.categories)
    return dict(categories), dict(counts), len({word for _, word in counts})


def rebuilt_scores(sql, title):
    """{category: (probability, log_score)}, from the public views and the manual's formula."""
    [(alpha, vocabulary, prior_weight, temperature, growth, power)] = sql(
        "SELECT alpha, vocabulary, prior_weight, temperature, temperature_growth, gap_power"
        " FROM streamer.category_model"
    )
    known = "WHERE word = ANY (streamer.tokens(%s))"
    weights = dict(sql(f"SELECT word, weight FROM streamer.word_weights {known}", title))
    found = defaultdict(dict)
    for category, word, probability in sql(
        f"SELECT category, word, probability FROM streamer.word_probabilities {known}", title
    ):
        found[category][word] = probability
    scores = {}
    for category, prior, tokens, prior_offset, word_offset in sql(
        "SELECT category, probability, tokens, prior_offset, word_offset"
        " FROM streamer.category_priors"
    ):
        absent = alpha / (tokens + alpha * vocabulary)
        scores[category] = prior_weight * math.log(prior) + prior_offset
        for word, weight in weights.items():
            scores[category] += weight * (math.log(found[category].get(word, absent)) + word_offset)
    scale = temperature * (1 + sum(weights.values())) ** growth
    odds = {
        c: math.exp(-(((max(scores.values()) - s) / scale) ** power)) for c, s in scores.items()
    }
    return {c: (odds[c] / sum(odds.values()), scores[c]) for c in scores}
