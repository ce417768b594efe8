#!/bin/bash
# The jobs of a federation, after "slurm-lab federate". Runs inside: slurm-lab run VERSION bash -s MOMENT
set -eu; cd /tmp
submit() { runuser -u alice -- sbatch -o /dev/null --wrap "sleep 900" -J "$@" >/dev/null; }
runs() { for _ in {1..120}; do squeue -h --federation -n "$1" -t RUNNING | grep -q . && return; sleep 0.5; done; false; }
case $1 in
  a) submit home -M lab; runs home
     # From here on, a job that both clusters are offered can start only on east.
     scontrol update PartitionName=batch State=DOWN
     submit first -c8; runs first
     submit second -c8; submit held -H ;;
  b) scancel "$(squeue -h --federation -n first -o %i)"; runs second
     SLURM_CONF=/lab/east/slurm.conf submit from-east -c8
     scancel -n home ;;
esac
sleep 2
