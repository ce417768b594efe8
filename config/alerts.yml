# Prometheus alert rules for monster. Name this file under rule_files in prometheus.yml.
# Only MonsterUnreachable depends on the scrape job's name, which it takes to be "monster".
groups:
  - name: monster
    rules:
      - alert: MonsterUnreachable
        expr: up{job="monster"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Prometheus cannot reach the collector. Check that it runs.

      # slurmctld forgets a finished job after MinJobAge, five minutes by default.
      - alert: MonsterPollsFailing
        expr: monster_up == 0
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: Polls of Slurm fail or hang, so the history has a gap. Run 'monster doctor'.

      - alert: MonsterPollsUnreliable
        expr: >
          increase(monster_failed_polls_total[1h]) > 0.2 * increase(monster_polls_total[1h])
          and increase(monster_failed_polls_total[1h]) > 3
          and monster_up == 1 and monster_database_up == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Over a fifth of the last hour's polls failed. See the column error of monster.polls.

      - alert: MonsterPollsSlow
        expr: monster_poll_duration_seconds > monster_poll_interval_seconds
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Polls take longer than the interval, so some are skipped. Check slurmrestd's load.

      - alert: MonsterDatabaseDown
        expr: monster_database_up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The collector cannot use its database. Polls wait in the spool until it can.

      - alert: MonsterSpoolFilling
        expr: monster_source_spool_bytes > 0.8 * monster_source_spool_limit_bytes
        labels: {severity: critical}
        annotations:
          summary: The spool is over 80% full, and then polls are lost. Restore the database, or raise spool_limit_mib.

      - alert: MonsterRecordsRejected
        expr: monster_rejected_records > 0 or monster_unreadable_fields > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Some of Slurm's records or fields cannot be read. See monster.rejected_records.

  - name: slurm
    rules:
      # By CPUs, as a draining node that still works is not lost. Power saving and maintenance are no outage.
      - alert: SlurmCapacityDown
        expr: >
          sum without (class) (slurm_capacity_cpus{class="down"})
          > 0.1 * sum without (class) (slurm_capacity_cpus)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Over a tenth of the CPUs are down or drained. Run 'sinfo -R'.

      - alert: SlurmCapacityStranded
        expr: >
          sum without (cause) (slurm_unallocatable_cpus{cause!="system"})
          > 0.25 * sum without (class) (slurm_capacity_cpus)
          and sum without (reason) (slurm_queue_pending_by_reason{reason="Resources"}) > 0
        for: 2h
        labels: {severity: info}
        annotations:
          summary: Jobs wait while over a quarter of the CPUs are free but unallocatable. Run 'monster util'.

      # slurmctld drops records at MaxDBDMsgs, which is at least 10,000 by default.
      - alert: SlurmAccountingBacklog
        expr: slurm_scheduler_dbd_queue_size > 5000
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Messages pile up for slurmdbd, and may be dropped. Check slurmdbd and its database.
