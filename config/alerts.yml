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

  - name: hardware
    rules:
      # One series for each node, however many collectors there are: its BMC's watts, else Slurm's.
      - record: node:monster_node_power_watts:preferred
        expr: >
          max by (cluster, node, source) (monster_node_power_watts{source="bmc"})
          or on (cluster, node) max by (cluster, node, source) (monster_node_power_watts)

      - alert: MonsterBmcPollsFailing
        expr: monster_source_up{source="bmc"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No BMC can be read, so power and health have a gap. Run 'monster doctor'.

      # A BMC takes several minutes to restart. While none can be read, the alert above stands for all.
      - alert: BmcUnreachable
        expr: >
          monster_bmc_problem{problem="unreachable"}
          * on (instance, cluster, node) group_left (bmc, model, service_tag, rack) monster_node_info
          unless on (instance, cluster) monster_source_up{source="bmc"} == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The node's BMC does not answer. Check its network and its power.

      # These strike whole fleets, so there is one alert for each kind. Its value is the number of nodes.
      - alert: BmcAccessFailing
        expr: count without (instance, node) (monster_bmc_problem{problem=~"login|certificate|changed certificate"})
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: BMCs refuse the login, or their certificates are not trusted. See monster.bmc_status.

      - alert: BmcRepliesUnusable
        expr: count without (instance, node) (monster_bmc_problem{problem=~"mapping|reply"})
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: BMCs do not fit the mapping, or their replies cannot be read. See monster.bmc_status.

      - alert: NodeHealthCritical
        expr: >
          (monster_node_health == 2)
          * on (instance, cluster, node) group_left (bmc, model, service_tag, rack) monster_node_info
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The node's BMC reports a critical fault. Run 'monster node' with its name.

      # Most servers are rated for air of up to 35 degrees.
      - alert: NodeInletWarm
        expr: >
          (monster_node_inlet_celsius > 32)
          * on (instance, cluster, node) group_left (bmc, model, service_tag, rack) monster_node_info
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The air at the node's inlet is over 32 degrees Celsius. Check the cooling of its rack.
