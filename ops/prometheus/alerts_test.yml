# promtool test rules ops/prometheus/alerts_test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: A busy but healthy stream raises nothing
    interval: 1m
    input_series:
      - {series: 'up{job="streamer"}', values: 1x30}
      - {series: streamer_database_up, values: 1x10 0 1x19}
      - {series: 'streamer_running_processes{role="consumer"}', values: 1x10 0 1x19}
      - {series: 'streamer_running_processes{role="worker"}', values: 1x30}
      - {series: 'streamer_lag_seconds{source="clicks",partition="0"}', values: 40x30}
      - {series: 'streamer_lag_check_age_seconds{source="clicks",partition="0"}', values: 2x30}
      - {series: 'streamer_check_level{check="lag"}', values: 0x10 2 1x9 0x9}
      # Many rejects that are a small share, and a large share that is few rejects.
      - {series: 'streamer_recent_rejected_records{source="clicks"}', values: 5000x30}
      - {series: 'streamer_recent_rejected_ratio{source="clicks"}', values: 0.001x30}
      - {series: 'streamer_recent_rejected_records{source="products"}', values: 3x30}
      - {series: 'streamer_recent_rejected_ratio{source="products"}', values: 0.5x30}
      - {series: streamer_worker_check_age_seconds, values: 900x30}
      - {series: streamer_worker_interval_seconds, values: 300x30}
      # A fall that the interval covers.
      - {series: streamer_serving_usual_auc, values: 0.8x30}
      - {series: streamer_serving_auc, values: 0.75x30}
      - {series: streamer_serving_auc_high, values: 0.82x30}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[30m])', eval_time: 30m, exp_samples: []}

  - name: The consumer dies and lag grows
    interval: 1m
    input_series:
      - {series: 'streamer_running_processes{role="consumer"}', values: 0x10}
      - {series: 'streamer_lag_seconds{source="clicks",partition="0"}', values: 0+60x10}
      - {series: 'streamer_lag_seconds{source="clicks",partition="1"}', values: 0x10}
    alert_rule_test:
      - alertname: StreamerNoConsumer
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, role: consumer}
            exp_annotations: {summary: No consumer is counting events. `streamer status` says why.}
      - {alertname: StreamerLag, eval_time: 5m, exp_alerts: []}
      - alertname: StreamerLag
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, source: clicks}
            exp_annotations: {summary: Records of clicks have waited 10m 0s.}

  - name: Servers go away
    interval: 1m
    input_series:
      - {series: 'up{job="streamer",instance="worker:9100"}', values: 0x10}
      - {series: streamer_database_up, values: 0x10}
      - {series: 'streamer_lag_check_age_seconds{source="clicks",partition="0"}', values: 0+60x10}
    alert_rule_test:
      - alertname: StreamerTargetDown
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, job: streamer, instance: "worker:9100"}
            exp_annotations: {summary: "worker:9100 does not answer."}
      - alertname: StreamerDatabaseDown
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: The database cannot be read. `streamer status` says why.}
      - alertname: StreamerLagUnknown
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, source: clicks}
            exp_annotations: {summary: "Nothing has asked the broker about clicks, so its lag is stale."}

  - name: A flood of rejects
    interval: 1m
    input_series:
      - {series: 'streamer_recent_rejected_records{source="clicks"}', values: 5000x9}
      - {series: 'streamer_recent_rejected_ratio{source="clicks"}', values: 0.4x9}
      - {series: 'streamer_rejects_stopped{source="clicks"}', values: 0 0 1 0 1x5}
    alert_rule_test:
      - {alertname: StreamerRejects, eval_time: 7m, exp_alerts: []}
      - alertname: StreamerRejects
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, source: clicks}
            exp_annotations: {summary: 40% of clicks is being rejected.}

  - name: One worker is gone, and another lives but finishes nothing
    interval: 1m
    input_series:
      - {series: 'streamer_running_processes{job="gone",role="worker"}', values: 0x20}
      - {series: 'streamer_running_processes{job="hung",role="worker"}', values: 1x20}
      - {series: 'streamer_worker_check_age_seconds{job="hung"}', values: 5000+60x20}
      - {series: 'streamer_worker_interval_seconds{job="hung"}', values: 300x20}
    alert_rule_test:
      - {alertname: StreamerWorkerStale, eval_time: 10m, exp_alerts: []}
      - alertname: StreamerWorkerStale
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, job: gone}
            exp_annotations: &ageing
              summary: The worker is not finishing cycles, so the fitted models are ageing.
          - {exp_labels: {severity: warning, job: hung}, exp_annotations: *ageing}

  - name: AUC drops beyond noise
    interval: 1m
    input_series:
      - {series: streamer_serving_usual_auc, values: 0.8x20}
      - {series: streamer_serving_auc, values: 0.75x20}
      - {series: streamer_serving_auc_high, values: 0.76x20}
    alert_rule_test:
      - alertname: StreamerAucDrop
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: The serving AUC is 0.050 below its usual level.}

  - name: Any check that fails, or warns for long
    interval: 1m
    input_series:
      - {series: 'streamer_check_level{check="counting"}', values: 2x5 0x35}
      - {series: 'streamer_check_level{check="categories"}', values: 1x40}
    alert_rule_test:
      - alertname: StreamerCheckFailing
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, check: counting}
            exp_annotations: {summary: The counting check is failing. `streamer status` says why.}
      - {alertname: StreamerCheckFailing, eval_time: 8m, exp_alerts: []}
      - {alertname: StreamerCheckWarning, eval_time: 20m, exp_alerts: []}
      - alertname: StreamerCheckWarning
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, check: categories}
            exp_annotations: {summary: The categories check has not passed for 30 minutes.}

  - name: Most offers wait, beside a catalogue where few do and one that is small
    interval: 1m
    input_series:
      - {series: 'streamer_offers_waiting{job="most"}', values: 500x70}
      - {series: 'streamer_offers_placed{job="most"}', values: 100x70}
      - {series: 'streamer_offers_waiting{job="few"}', values: 500x70}
      - {series: 'streamer_offers_placed{job="few"}', values: 9000x70}
      - {series: 'streamer_offers_waiting{job="small"}', values: 5x70}
      - {series: 'streamer_offers_placed{job="small"}', values: 0x70}
    alert_rule_test:
      - {alertname: StreamerOffersWaiting, eval_time: 30m, exp_alerts: []}
      - alertname: StreamerOffersWaiting
        eval_time: 65m
        exp_alerts:
          - exp_labels: {severity: warning, job: most}
            exp_annotations: {summary: 500 offers have no category. `streamer review` goes through them.}

  - name: The serving lists fall below popularity, beside a worse model that does not serve
    interval: 1m
    input_series:
      - {series: 'streamer_list_ndcg{model="popular"}', values: 0.1x100}
      - {series: 'streamer_list_ndcg{model="pairs"}', values: 0.01x100}
      - {series: 'streamer_list_ndcg{model="blend"}', values: 0.095x30 0.05x70}
      - {series: 'streamer_list_serving{model="pairs"}', values: 0x100}
      - {series: 'streamer_list_serving{model="blend"}', values: 1x100}
    alert_rule_test:
      - {alertname: StreamerListsBelowPopular, eval_time: 70m, exp_alerts: []}
      - alertname: StreamerListsBelowPopular
        eval_time: 95m
        exp_alerts:
          - exp_labels: {severity: warning, model: blend}
            exp_annotations: {summary: The lists of blend are worse than plain popularity.}
