"""How titles are split and classified."""

from pydantic import BaseModel


class CategorySettings(BaseModel):
    pass
