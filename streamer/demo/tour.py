"""What the demo asks, in the SQL that any user could run."""

from typing import NamedTuple


class TourQuery(NamedTuple):
    heading: str
    sql: str
    remark: str = ""


COUNTS = TourQuery(
    "Exact counts, as of the last commit",
    "SELECT item_id, events, positives, probability\n"
    "FROM item_probabilities ORDER BY positives DESC LIMIT 3",
)
SCORES = TourQuery(
    "Will this user click on ad1?",
    "SELECT id, spm_score(id, 'ad1'), plsa_score(id, 'ad1'), score(id, 'ad1')\n"
    "FROM unnest(ARRAY['u4', 'u5', 'never seen']) id",
    "u4 clicks more in general, which is all that SPM sees. But u5 was generated\n"
    "with a taste for ads like this one, and the fitted models find it.",
)
TRENDING = TourQuery("What is rising now?", "SELECT * FROM trending('1 hour', 2)")
STORIES = TourQuery(
    "A story breaks, and fades",
    "SELECT item_id, probability AS all_time, score AS now\n"
    "FROM rank_items('u4', '{story1,story2,story3}') JOIN item_probabilities USING (item_id)",
    "story1 broke 45 minutes ago, story2 eight hours earlier, and story3 eight before that.\n"
    "Their rates for all time lag behind. The score follows each commit,\n"
    "with the weights of the last cycle.",
)
SLOTS = TourQuery(
    "Does the slot on the page matter?",
    "SELECT value AS slot, probability, low, high FROM context_rates ORDER BY 1",
)
CATEGORIES = TourQuery(
    "Which category is this product in?",
    "SELECT title, category, probability\n"
    "FROM unnest(ARRAY['Lenovo', 'Lenovo 4G no contract']) title, classify(title)",
)
OFFERS = TourQuery(
    "Offers come with no category, and get one if the model is sure",
    "SELECT title, category FROM products\n"
    "WHERE product_id IN ('o1', 'o4', 'o5') ORDER BY product_id",
    "The others wait in review_queue for a person.",
)
EVALUATION = TourQuery(
    "How good is each model, on the latest events, held out?",
    "SELECT model, auc, auc_low, auc_high, log_loss, serving\nFROM evaluations ORDER BY auc DESC",
    "The model that serves is the one behind score() and recommend().",
)
TOUR = (COUNTS, SCORES, TRENDING, STORIES, SLOTS, CATEGORIES, OFFERS, EVALUATION)
