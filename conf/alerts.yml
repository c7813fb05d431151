# Prometheus alert rules, for a scrape job named nacre. docs/operations.md says what to do about each.
groups:
  - name: nacre
    rules:
      - alert: NacreDown
        expr: up{job="nacre"} == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} does not answer, or is still loading"

      - alert: NacreRestarting
        expr: changes(process_start_time_seconds{job="nacre"}[30m]) >= 3
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} has restarted {{ $value }} times in half an hour"

      - alert: NacreNoLeader
        expr: nacre_raft_has_leader == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} has no leader, and cannot store writes"

      - alert: NacreLeaderUnsteady
        expr: changes(nacre_raft_term[15m]) >= 5
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} has seen frequent elections"

      - alert: NacrePeerUnreachable
        expr: nacre_peers{state="down"} > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} cannot reach {{ $value }} of its peers"

      - alert: NacreFollowerBehind
        expr: nacre_raft_follower_lag_entries > 1000
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "A follower of {{ $labels.instance }} is {{ $value }} entries behind"

      - alert: NacreDiskFull
        expr: nacre_store_free_bytes < nacre_store_reserve_bytes
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} refuses writes for lack of disk space"

      - alert: NacreDiskFilling
        expr: nacre_store_free_bytes < 4 * nacre_store_reserve_bytes + 512 * 1024 * 1024
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} has only {{ $value | humanize1024 }}B of disk left"

      - alert: NacreDiskSlow
        expr: histogram_quantile(0.99, rate(nacre_store_sync_seconds_bucket[5m])) > 0.25
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Syncs on {{ $labels.instance }} take {{ $value | humanizeDuration }}"

      - alert: NacreDiskDamaged
        expr: increase(nacre_store_damage_found_total[1d]) > 0
        labels: { severity: warning }
        annotations:
          summary: "A scrub found damage on the disk of {{ $labels.instance }}"

      - alert: NacreUpkeepFailing
        expr: increase(nacre_store_upkeep_failures_total[10m]) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "Snapshots, scrubs or scheduled backups keep failing on {{ $labels.instance }}"

      - alert: NacreRefusingRequests
        expr: rate(nacre_requests_refused_total{cause=~"overloaded|unavailable|internal"}[2m]) > 0.1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} refuses requests as {{ $labels.cause }}"

      - alert: NacreConnectionsNearLimit
        expr: nacre_connections / nacre_connections_limit > 0.8
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} uses {{ $value | humanizePercentage }} of its connections"

      - alert: NacrePushesFailing
        expr: rate(nacre_pushes_failed_total[5m]) > 0.1 + 0.1 * rate(nacre_push_seconds_count[5m])
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Clients of {{ $labels.instance }} do not ack {{ $labels.kind }} pushes"
