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
    "Will this user click on ad1?",
    "SELECT id, spm_score(id, 'ad1'), plsa_score(id, 'ad1'), score(id, 'ad1')\n"
    "FROM unnest(ARRAY['u4', 'u5', 'never seen']) id",
    "u4 clicks more in general, which is all that SPM sees. But u5 was generated\n"
    "with a taste for ads like this one, and the fitted models find it.",
)
CATEGORIES = Question(
    "Which category is this product in?",
    "SELECT title, category, probability\n"
    "FROM unnest(ARRAY['Lenovo', 'Lenovo 4G no contract']) title, classify(title)",
)
EVALUATION = Question(
    "How good is each model, on the latest events, held out?",
    "SELECT model, auc, auc_low, auc_high, log_loss, serving\nFROM evaluations ORDER BY auc DESC",
    "The model that serves is the one behind score() and recommend().",
)
TOUR = (COUNTS, SCORES, CATEGORIES, EVALUATION)
