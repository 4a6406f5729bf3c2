# promtool test rules monitoring/alerts.test.yml
rule_files: [alerts.yml]
tests:
  - name: a healthy outbox raises nothing, and neither does a short fault
    interval: 1m
    input_series:
      - { series: 'outdeck_postgres_up{outbox="shop"}', values: 1x30 }
      - { series: 'outdeck_lag_seconds{outbox="shop", queue="orders"}', values: 0 200 200 0x27 }
      - { series: 'outdeck_findings{outbox="shop", code="no-worker", severity="critical"}', values: _ 1 stale }
    promql_expr_test:
      - { expr: 'max_over_time(ALERTS{alertstate="firing"}[30m])', eval_time: 30m, exp_samples: [] }

  - name: messages may wait for a cron job, but not for longer than its schedule allows
    interval: 1m
    input_series:
      - { series: 'outdeck_postgres_up{outbox="shop"}', values: 1x40 }
      - { series: 'outdeck_scheduled_wait_seconds{outbox="shop"}', values: 1800x40 }
      - { series: 'outdeck_lag_seconds{outbox="shop", queue="orders"}', values: 0+60x40 }
    promql_expr_test:
      - { expr: 'max_over_time(ALERTS{alertstate="firing"}[30m])', eval_time: 30m, exp_samples: [] }
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples: [{ labels: '{alertname="OutdeckLagHigh"}', value: 1 }]

  - name: silence is an alert
    interval: 1m
    input_series:
      - { series: 'outdeck_postgres_up{outbox="shop"}', values: 1 stale }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 5m
        exp_samples: [{ labels: '{alertname="OutdeckUnmonitored"}', value: 1 }]

  - name: a fault that two processes report is one alert
    interval: 1m
    input_series:
      - {
          series: 'outdeck_findings{instance="web", outbox="shop", code="redis-down", severity="critical"}',
          values: 1x10,
        }
      - {
          series: 'outdeck_findings{instance="worker", outbox="shop", code="redis-down", severity="critical"}',
          values: 1x10,
        }
      - { series: 'outdeck_lag_seconds{outbox="shop", queue="orders"}', values: 0+60x10 }
    alert_rule_test:
      - alertname: OutdeckCriticalFinding
        eval_time: 2m
        exp_alerts:
          - exp_labels: { severity: critical, outbox: shop, code: redis-down }
            exp_annotations:
              summary: Outbox shop reports redis-down.
              description: "Run: outdeck status --outbox shop"
      - alertname: OutdeckLagHigh
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: critical, outbox: shop }
            exp_annotations:
              summary: Outbox shop is 10m 0s behind.
              description: "Run: outdeck queues --outbox shop"

  - name: a loss is told for a quarter of an hour, a warning after ten minutes and a pause after four hours
    interval: 1m
    input_series:
      - { series: 'outdeck_postgres_up{outbox="shop"}', values: 1x300 }
      - { series: 'outdeck_last_loss_timestamp_seconds{outbox="shop"}', values: 0x300 }
      - { series: 'outdeck_queue_paused{outbox="shop", queue="orders"}', values: 1x300 }
      - { series: 'outdeck_findings{outbox="shop", code="queue-paused", severity="warning"}', values: 1x300 }
      - { series: 'outdeck_findings{outbox="shop", code="key-blocked", severity="warning"}', values: 1x30 }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 5m
        exp_samples: [{ labels: '{alertname="OutdeckRedisLostJobs"}', value: 1 }]
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples: [{ labels: '{alertname="OutdeckWarningFinding"}', value: 1 }]
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 241m
        exp_samples: [{ labels: '{alertname="OutdeckQueueLeftPaused"}', value: 1 }]

  - name: late jobs are one alert for all queues, by each queue's own limit, and a job in back-off is not late
    interval: 1m
    input_series:
      - { series: 'outdeck_postgres_up{outbox="shop"}', values: 1x30 }
      - { series: 'outdeck_findings{outbox="shop", code="consumer-hung", severity="warning"}', values: 1x30 }
      - { series: 'outdeck_consumer_lag_seconds{outbox="shop", queue="orders"}', values: 0+60x30 }
      - { series: 'outdeck_finish_within_seconds{outbox="shop", queue="orders"}', values: 300x30 }
      - { series: 'outdeck_consumer_lag_seconds{outbox="shop", queue="mail"}', values: 0+59x30 }
      - { series: 'outdeck_finish_within_seconds{outbox="shop", queue="mail"}', values: 300x30 }
      - { series: 'outdeck_consumer_lag_seconds{outbox="shop", queue="video"}', values: 7200x30 }
      - { series: 'outdeck_finish_within_seconds{outbox="shop", queue="video"}', values: 3600x30 }
      - { series: 'outdeck_consumer_lag_seconds{outbox="shop", queue="hooks"}', values: 7200x30 }
      - { series: 'outdeck_oldest_running_seconds{outbox="shop", queue="hooks"}', values: 1x30 }
      - { series: 'outdeck_finish_within_seconds{outbox="shop", queue="hooks"}', values: 300x30 }
      - { series: 'outdeck_queue_jobs{outbox="shop", queue="hooks", state="delayed"}', values: 1x30 }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples: [{ labels: '{alertname="OutdeckConsumerFault"}', value: 1 }]
    alert_rule_test:
      - alertname: OutdeckConsumerLagHigh
        eval_time: 25m
        exp_alerts:
          - exp_labels: { severity: critical, outbox: shop }
            exp_annotations:
              summary: A job of outbox shop has been unfinished for 25m 0s.
              description: "Run: outdeck queues --outbox shop"
