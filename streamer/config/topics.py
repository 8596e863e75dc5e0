"""Which topics to read, and what their records mean."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

SourceKind = Literal["interactions", "products"]


class Topic(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    name: str
    kind: SourceKind
    positive_rating: float | None = None


class TopicSettings(BaseModel):
    interactions_topic: str = Field("interactions", description="The topic of interactions.")
    products_topic: str = Field("products", description="The topic of products.")
    positive_rating: float | None = Field(
        None, allow_inf_nan=False, description="The lowest rating that counts as positive."
    )

    def all_topics(self) -> list[Topic]:
        """Every topic to read, each with the settings that hold for it."""
        return [
            Topic(
                name=self.interactions_topic,
                kind="interactions",
                positive_rating=self.positive_rating,
            ),
            Topic(name=self.products_topic, kind="products"),
        ]
