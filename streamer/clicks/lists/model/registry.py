"""The list models, each declared once. This file is quick to import, for the command line."""

POPULAR, RECENT, BLEND = "popular", "recent", "blend"
# The models that read a user's history, with the kinds of feature that each adds to popularity.
PERSONAL = {"pairs": ("pairs",), "vectors": ("vectors",), BLEND: ("pairs", "vectors")}
LIST_MODELS = (POPULAR, RECENT, *PERSONAL)
# In place of a list model, `recommend` may order by the chance of a click.
CLICKS = "clicks"
