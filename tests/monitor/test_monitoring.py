"""The Prometheus rules and the Grafana dashboard under ops/."""

import json
import re
import subprocess
from pathlib import Path
from string import Template

import pytest
import yaml

from streamer.monitor.metrics import PROCESS_METRICS, STREAM_METRICS
from tests.monitor.npm import node_modules
from tests.monitor.scenes import add_everything
from tests.monitor.web import get
from tests.support.postgres import query
from tests.support.servers import need_program

ROOT = Path(__file__).parents[2]
PROMETHEUS, GRAFANA = ROOT / "ops" / "prometheus", ROOT / "ops" / "grafana"
METRICS = {f"streamer_{spec.name}" for spec in (*STREAM_METRICS, *PROCESS_METRICS)}
_TYPES = """
import * as schema from "@grafana/schema";
import * as stat from "PANELS/stat/panelcfg/x/StatPanelCfg_types.gen.js";
import * as table from "PANELS/table/panelcfg/x/TablePanelCfg_types.gen.js";
import * as series from "PANELS/timeseries/panelcfg/x/TimeSeriesPanelCfg_types.gen.js";
import * as trend from "PANELS/trend/panelcfg/x/TrendPanelCfg_types.gen.js";

// JSON holds an enum as its value.
type Json<T> = T extends string ? `${T}` : T extends object ? { [K in keyof T]: Json<T[K]> } : T;
// Grafana fills in the options that a panel leaves out.
type Panel<Options, Custom> = Json<Omit<schema.Panel, "options" | "fieldConfig"> & {
    options?: Partial<Options>;
    fieldConfig: Omit<schema.FieldConfigSource, "defaults"> & {
        defaults: Omit<schema.FieldConfig, "custom"> & { custom?: Partial<Custom> };
    };
}>;
type Panels = {
    stat: Panel<stat.Options, never>;
    table: Panel<table.Options, table.FieldConfig>;
    timeseries: Panel<series.Options, series.FieldConfig>;
    trend: Panel<trend.Options, trend.FieldConfig>;
};
""".replace("PANELS", "@grafana/schema/dist/esm/raw/composable")


def promtool(*arguments, text=""):
    command = [need_program("promtool"), *arguments]
    result = subprocess.run(command, input=text, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def test_each_alert_fires_when_it_should_and_not_before():
    promtool("check", "config", "--syntax-only", PROMETHEUS / "prometheus.yml")
    promtool("test", "rules", PROMETHEUS / "alerts_test.yml")


def test_the_metrics_follow_prometheus_conventions(database, serve, sql):
    add_everything(database, sql)
    promtool("check", "metrics", text=get(serve(), "/metrics").text)


def test_alerts_use_real_metrics_and_the_manual_lists_both():
    rules = (PROMETHEUS / "alerts.yml").read_text()
    manual = (ROOT / "docs" / "monitoring.md").read_text(encoding="utf-8")
    assert set(re.findall(r"streamer_\w+", rules)) <= METRICS
    assert set(re.findall(r"`(streamer_\w+)`", manual)) == METRICS
    assert set(re.findall(r"`(Streamer\w+)`", manual)) == set(re.findall(r"alert: (\w+)", rules))


def test_each_grafana_panel_gets_rows_as_the_read_only_role(database, reader_url, sql):
    add_everything(database, sql)
    [source] = yaml.safe_load((GRAFANA / "datasources" / "streamer.yml").read_text())["datasources"]
    panels = json.loads((GRAFANA / "dashboards" / "streamer.json").read_text())["panels"]
    assert panels
    for panel in panels:
        assert panel["datasource"] == {"type": source["type"], "uid": source["uid"]}
        [target] = panel["targets"]
        rows = query(reader_url, _without_macros(target["rawSql"]))
        assert rows, panel["title"]
        assert rows[0][0] is not None, panel["title"]


@pytest.mark.system
def test_the_grafana_file_fits_the_published_schema(tmp_path):
    """Grafana publishes its schema as TypeScript types, so the compiler is the validator."""
    (tmp_path / "node_modules").symlink_to(node_modules())

    def faults(dashboard):
        lines = [_TYPES, f"const whole: Json<schema.Dashboard> = {json.dumps(dashboard)};"]
        for number, panel in enumerate(dashboard["panels"]):
            lines.append(f"const panel{number}: Panels['{panel['type']}'] = {json.dumps(panel)};")
        (tmp_path / "dashboard.ts").write_text("\n".join(lines))
        command = ["node_modules/.bin/tsc", "--noEmit", "--strict", "--skipLibCheck"]
        return subprocess.run([*command, "dashboard.ts"], capture_output=True, text=True).stdout

    text = (GRAFANA / "dashboards" / "streamer.json").read_text()
    assert faults(json.loads(text)) == ""
    slips = {'"gridPos"': '"gridPoss"', '"none"': '"nonne"', '"lineWidth"': '"lineWidthh"'}
    for right, wrong in slips.items():
        text = text.replace(right, wrong, 1)
    found = faults(json.loads(text))
    assert all(wrong.strip('"') in found for wrong in slips.values()), found


def test_the_grafana_folder_can_be_anywhere():
    [provider] = yaml.safe_load((GRAFANA / "dashboards" / "streamer.yml").read_text())["providers"]
    path = Template(provider["options"]["path"]).substitute(GF_PATHS_PROVISIONING=GRAFANA)
    assert Path(path, "streamer.json").is_file()


def _without_macros(statement):
    """As Grafana expands them, for the last day in steps of a minute."""
    statement = re.sub(
        r"\$__timeGroupAlias\((\w+), \$__interval\)",
        r'floor(extract(epoch from \1)/60)*60 AS "time"',
        statement,
    )
    return re.sub(
        r"\$__timeFilter\((\w+)\)", r"\1 BETWEEN now() - interval '1 day' AND now()", statement
    )
