"""How titles are split and classified.

`migrate` stores these with the counts. One that is unset keeps its stored value, so that a
command run without them cannot undo a choice.
"""

from typing import Annotated, Literal

from pydantic import BaseModel, Field, StringConstraints


class CategorySettings(BaseModel):
    language: Annotated[str, StringConstraints(to_lower=True)] | None = Field(
        None,
        description="The language of the stems in titles, or `none`. `migrate` applies it and"
        " recounts. Unset: keep the stored one, at first `english`.",
    )
    category_model: Literal["tuned", "textbook"] | None = Field(
        None,
        description="`tuned` lets the worker fit a ranking on top of the counts. `textbook`"
        " is plain multinomial naive Bayes. Unset: keep the stored choice, at first `tuned`.",
    )
    category_alpha: Annotated[float, Field(ge=1e-10, le=1e6)] | Literal["auto"] | None = Field(
        None,
        description="What naive Bayes adds to every word count. With `auto` it is 0.03 until the"
        " worker tunes it. Unset: keep the stored choice, at first `auto`.",
    )
    category_separator: str | None = Field(
        None,
        min_length=1,
        description="What parts the levels of a category that is a path. Unset: keep the stored"
        " one, at first ` > `.",
    )
    assign_probability: float | None = Field(
        None,
        ge=0,
        le=1,
        description="How sure `best_category` must be to place an offer. `consume`, `work` and"
        " `load` store it too. Unset: keep the stored one, at first 0.9.",
    )
    assignments_topic: str | None = Field(
        None,
        pattern=r"^[A-Za-z0-9._-]{1,249}$",
        description="The topic for the model's and people's decisions, or `none`. `consume`, `work`"
        " and `load` store it too. Unset: keep the stored one, at first `none`.",
    )
