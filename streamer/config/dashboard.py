"""Where the dashboard and the metrics listen."""

from pydantic import BaseModel


class DashboardSettings(BaseModel):
    pass
