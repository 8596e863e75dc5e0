"""How the click models are fitted and evaluated."""

from pydantic import BaseModel, Field


class ClickSettings(BaseModel):
    click_delay_minutes: float = Field(
        30,
        ge=0,
        le=525_600,
        description="How long a click may follow its impression. Newer impressions are not tested.",
    )
    training_events: int = Field(
        20_000_000,
        ge=1,
        description="The newest events that a cycle reads. Older ones still count.",
    )
    dask_scheduler: str | None = Field(
        None,
        description="Fit on this Dask cluster, such as `tls://host:8786`. Unset: in the worker.",
    )
    evaluation_retention_days: float | None = Field(
        None,
        gt=0,
        le=36_500,
        description="Delete older evaluations of clicks, lists and categories. Unset: keep all.",
    )
