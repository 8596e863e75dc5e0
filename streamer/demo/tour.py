"""What the demo asks, in the SQL that any user could run."""

from typing import NamedTuple


class Question(NamedTuple):
    heading: str
    sql: str
    remark: str = ""


COUNTS = Question(
    "Exact counts, as of the last commit",
    "SELECT item_id, events, positives, probability\n"
    "FROM item_probabilities ORDER BY positives DESC LIMIT 3",
)
SCORES = Question(
    "Will this user click this ad?",
    "SELECT u AS user_id, i AS item_id, spm_score(u, i), plsa_score(u, i), score(u, i)\n"
    "FROM (VALUES ('u4', 'ad0'), ('u4', 'ad1'), ('u5', 'ad0'), ('u5', 'ad1'), ('new', 'ad0'))"
    " t(u, i)",
    "The generator gave u4 a taste for ad0, and u5 for ad1. Counts alone cannot see that.",
)
CATEGORIES = Question(
    "Which category is this product in?",
    "SELECT title, category, probability\n"
    "FROM unnest(ARRAY['Lenovo', 'Lenovo 4G no contract']) title, classify(title)",
)
EVALUATION = Question(
    "How good is each model, on the latest events, held out?",
    "SELECT model, auc, auc_low, auc_high, log_loss, serving FROM evaluations ORDER BY auc DESC",
    "The model that serves is the one behind score() and recommend().",
)
TOUR = (COUNTS, SCORES, CATEGORIES, EVALUATION)
