"""Where the dashboard and the metrics listen."""

from typing import Annotated, Any

from pydantic import BaseModel, Field, SecretStr, model_validator

Port = Annotated[int, Field(ge=1, le=65535)]


class DashboardSettings(BaseModel):
    dashboard_host: str = Field(
        "127.0.0.1",
        min_length=1,
        description="The dashboard's address. Any but loopback needs `dashboard_password`.",
    )
    dashboard_port: Port = Field(8050, description="The dashboard's port.")
    dashboard_password: SecretStr | None = Field(
        None, description="Guards the dashboard and every `/metrics`, under any user name."
    )
    dashboard_allowed_hosts: list[str] = Field(
        default_factory=list,
        description="Host names to accept on loopback beside `localhost`, such as a proxy's.",
    )
    consumer_metrics_port: Port | None = Field(
        None, description="Serves the consumer's own `/metrics` and `/healthz`. Unset: none."
    )
    worker_metrics_port: Port | None = Field(None, description="The same for the worker.")
    metrics_host: str = Field(
        "127.0.0.1",
        min_length=1,
        description="The address for those two. Any but loopback needs `dashboard_password`.",
    )

    @model_validator(mode="before")
    @classmethod
    def _without_service_links(cls, values: dict[str, Any]) -> dict[str, Any]:
        """For a service named streamer-dashboard, Kubernetes sets STREAMER_DASHBOARD_PORT."""
        return {
            name: value
            for name, value in values.items()
            if not (name.endswith("_port") and str(value).startswith("tcp://"))
        }
