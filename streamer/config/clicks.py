"""How the click models are fitted and evaluated."""

from pydantic import BaseModel


class ClickSettings(BaseModel):
    pass
