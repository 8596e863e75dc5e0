# Alerts on the dashboard's /metrics, for a deployment in which a consumer and a worker always run.
groups:
  - name: streamer
    rules:
      - alert: StreamerTargetDown
        expr: up{job="streamer"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer."

      - alert: StreamerDatabaseDown
        expr: streamer_database_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The database cannot be read. `streamer status` says why.

      - alert: StreamerNoConsumer
        expr: streamer_running_processes{role="consumer"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No consumer is counting events. `streamer status` says why.

      # These two cover every check of `streamer status`. Those below add a source or a figure.
      - alert: StreamerCheckFailing
        expr: streamer_check_level == 2
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The {{ $labels.check }} check is failing. `streamer status` says why."

      - alert: StreamerCheckWarning
        expr: streamer_check_level >= 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.check }} check has not passed for 30 minutes."

      # Lag is judged in time, as a million records are seconds of work on one topic and days on another.
      - alert: StreamerLag
        expr: max by (job, source) (streamer_lag_seconds) > 300
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Records of {{ $labels.source }} have waited {{ $value | humanizeDuration }}."

      - alert: StreamerLagUnknown
        expr: max by (job, source) (streamer_lag_check_age_seconds) > 120
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "Nothing has asked the broker about {{ $labels.source }}, so its lag is stale."

      # It ends once rejects have stopped for two minutes, so that bursts keep it firing.
      - alert: StreamerRejects
        expr: >-
          streamer_recent_rejected_ratio > 0.05 and streamer_recent_rejected_records >= 100
          unless min_over_time(streamer_rejects_stopped[2m]) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of {{ $labels.source }} is being rejected."

      - alert: StreamerWorkerStale
        expr: >-
          max by (job) (streamer_running_processes{role="worker"}) == 0
          or max by (job) (streamer_worker_check_age_seconds - 3 * streamer_worker_interval_seconds) > 3600
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The worker is not finishing cycles, so the fitted models are ageing.

      # The drop must be beyond noise, and large enough to matter.
      - alert: StreamerAucDrop
        expr: >-
          streamer_serving_usual_auc - streamer_serving_auc > 0.02
          and streamer_serving_auc_high < streamer_serving_usual_auc
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: 'The serving AUC is {{ $value | printf "%.3f" }} below its usual level.'

      - alert: StreamerListsBelowPopular
        expr: >-
          (streamer_list_ndcg and streamer_list_serving == 1)
          < ignoring (model) group_left () 0.9 * streamer_list_ndcg{model="popular"}
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "The lists of {{ $labels.model }} are worse than plain popularity."

      # Some offers always wait for a person. Most of them waiting means that the model cannot cope.
      - alert: StreamerOffersWaiting
        expr: streamer_offers_waiting >= 100 and streamer_offers_waiting > streamer_offers_placed
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} offers have no category. `streamer review` goes through them."
