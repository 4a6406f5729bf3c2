# Prometheus alerting rules for Outdeck. Web servers and workers give the same gauges, hence each `max by`.
groups:
  - name: outdeck
    rules:
      - alert: OutdeckUnmonitored
        expr: absent(outdeck_postgres_up)
        for: 3m
        labels:
          severity: critical
        annotations:
          summary: Prometheus gets no metrics from Outdeck.
          description: Check that a web server or a worker runs, that its token is valid, and that Postgres is up.

      - alert: OutdeckCriticalFinding
        expr: max by (outbox, code) (outdeck_findings{severity="critical", code!="redis-lost-data"}) > 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "Outbox {{ $labels.outbox }} reports {{ $labels.code }}."
          description: "Run: outdeck status --outbox {{ $labels.outbox }}"

      - alert: OutdeckWarningFinding
        expr: max by (outbox, code) (outdeck_findings{severity="warning", code!~"queue-paused|tenant-paused|no-consumer|wrong-prefix|paused-in-bullmq|consumer-hung|consumer-slow"}) > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "Outbox {{ $labels.outbox }} reports {{ $labels.code }}."
          description: "Run: outdeck status --outbox {{ $labels.outbox }}"

      - alert: OutdeckConsumerFault
        expr: max by (outbox, code) (outdeck_findings{code=~"no-consumer|wrong-prefix|paused-in-bullmq|consumer-hung|consumer-slow"}) > 0
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "Jobs of outbox {{ $labels.outbox }} are not being finished: {{ $labels.code }}."
          description: "Run: outdeck status --outbox {{ $labels.outbox }}"

      - alert: OutdeckRedisLostJobs
        expr: time() - max by (outbox) (outdeck_last_loss_timestamp_seconds) < 900
        labels:
          severity: warning
        annotations:
          summary: "The Redis of outbox {{ $labels.outbox }} lost jobs."
          description: "Run: outdeck workers --outbox {{ $labels.outbox }}"

      # Where a cron job drains the outbox, messages are meant to wait for it.
      - alert: OutdeckLagHigh
        expr: |
          max by (outbox) (outdeck_lag_seconds) > 120
            unless max by (outbox) (outdeck_lag_seconds) <= max by (outbox) (outdeck_scheduled_wait_seconds)
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "Outbox {{ $labels.outbox }} is {{ $value | humanizeDuration }} behind."
          description: "Run: outdeck queues --outbox {{ $labels.outbox }}"

      # A job in back-off is unfinished on purpose, so a queue that has one counts only by its running jobs.
      - alert: OutdeckConsumerLagHigh
        expr: |
          max by (outbox) (
            (
              max by (outbox, queue) (outdeck_consumer_lag_seconds)
                unless on (outbox, queue) outdeck_queue_jobs{state="delayed"} > 0
              or max by (outbox, queue) (outdeck_oldest_running_seconds)
            ) > 3 * max by (outbox, queue) (outdeck_finish_within_seconds)
          )
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "A job of outbox {{ $labels.outbox }} has been unfinished for {{ $value | humanizeDuration }}."
          description: "Run: outdeck queues --outbox {{ $labels.outbox }}"

      - alert: OutdeckQueueLeftPaused
        expr: max by (outbox, queue) (outdeck_queue_paused) == 1
        for: 4h
        labels:
          severity: warning
        annotations:
          summary: "Queue {{ $labels.queue }} has been paused for four hours."
          description: "Run: outdeck status --outbox {{ $labels.outbox }}"

      - alert: OutdeckTenantLeftPaused
        expr: max by (outbox, queue) (outdeck_tenants_paused) > 0
        for: 4h
        labels:
          severity: warning
        annotations:
          summary: "Queue {{ $labels.queue }} has had a paused tenant for four hours."
          description: "Run: outdeck status --outbox {{ $labels.outbox }}"
