"""The rivals. Reads training rows and titles as JSON; prints the named function's answer as JSON.

A classifier answers with each title's first three categories and the first one's probability.
"""

import json
import re
import sys
import tempfile
import time

import numpy as np

# Single digits and letters count too, which the libraries' own patterns drop. Each Chinese
# character is a word, without which none of the rivals could read those titles.
WORD = re.compile(r"[\u3400-\u9fff]|[^\W\u3400-\u9fff]+")


def words(title):
    return WORD.findall(title.lower())


def first_three(classes, scores, probabilities=None):
    best = np.argsort(-scores, axis=1)[:, :3]
    return classes[best].tolist(), None if probabilities is None else probabilities.max(1).tolist()


def multinomial_nb(titles, categories, queries):
    from sklearn.feature_extraction.text import CountVectorizer
    from sklearn.naive_bayes import MultinomialNB
    from sklearn.pipeline import make_pipeline

    model = make_pipeline(CountVectorizer(analyzer=words), MultinomialNB()).fit(titles, categories)
    probabilities = model.predict_proba(queries)
    return first_three(model.classes_, probabilities, probabilities)


def linear_svm(titles, categories, queries):
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.pipeline import make_pipeline, make_union
    from sklearn.svm import LinearSVC

    features = make_union(
        TfidfVectorizer(token_pattern=WORD.pattern, ngram_range=(1, 2), sublinear_tf=True),
        TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True),
    )
    model = make_pipeline(features, LinearSVC(C=0.5, random_state=0)).fit(titles, categories)
    return first_three(model.classes_, model.decision_function(queries))


def fasttext(titles, categories, queries):
    import fasttext

    classes, labels = np.unique(categories, return_inverse=True)
    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:
        for row in np.random.default_rng(0).permutation(len(titles)):
            print(f"__label__{labels[row]}", *words(titles[row]), file=file)
        file.flush()
        model = fasttext.train_supervised(
            file.name, epoch=25, lr=0.5, wordNgrams=2, bucket=500_000, thread=1, verbose=0
        )
    found, probabilities = model.predict([" ".join(words(title)) for title in queries], k=3)
    best = [[classes[int(label.removeprefix("__label__"))] for label in row] for row in found]
    return best, [float(row[0]) for row in probabilities]


def river(titles, categories, _, **options):
    """Seconds to learn one title at a time, with River's default features: unstemmed words."""
    from river.feature_extraction import BagOfWords
    from river.naive_bayes import MultinomialNB

    model = BagOfWords(**options) | MultinomialNB()
    began = time.perf_counter()
    for title, category in zip(titles, categories, strict=True):
        model.learn_one(title, category)
    return time.perf_counter() - began


def river_with_stems_and_pairs(titles, categories, queries):
    """The nearest to Streamer's features."""
    from Stemmer import Stemmer

    stem = Stemmer("english").stemWords
    options = {"tokenizer": lambda title: stem(words(title)), "ngram_range": (1, 2)}
    return river(titles, categories, queries, **options)


if __name__ == "__main__":
    job = json.load(sys.stdin)
    titles, categories = zip(*job["rows"], strict=True)
    json.dump(globals()[sys.argv[1]](titles, categories, job["titles"]), sys.stdout)
