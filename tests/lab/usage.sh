#!/bin/bash
# Runs inside the lab. "configure" gives each partition another of Slurm's ways to allocate and to bill.
# "workload" runs jobs in all of them, each kind under an account of its own, and returns when all have ended.
# The other verbs are short scenes. "settle" waits until no job is left and slurmdbd knows of every end.
set -euo pipefail
cd /tmp

retry() { for _ in {1..240}; do "$@" &>/dev/null && return; sleep 0.25; done; echo "timed out: $*" >&2; exit 1; }
is() { [ "$(squeue -ah -t all -j "$1" -o %T | sort -u)" = "$2" ]; }
empty() { local listed; listed=$(squeue -ah) && [ -z "$listed" ]; }
accounted() { [ -z "$(sacct -anX -s R,PD,S -S now -E now)" ] && sdiag | grep -q 'DBD Agent queue size: *0'; }

job() { # ACCOUNT PARTITION SECONDS SBATCH_OPTION...; sets $id
  id=$(runuser -u alice -- sbatch --parsable -o /dev/null -A "$1" -J "$1" -p "$2" --wrap "sleep $3" "${@:4}")
}
running() { job "$@"; retry is "$id" RUNNING; }

named() { squeue -ah -n "$1" -o %A; }
again() {
  scontrol requeue "$1"; retry is "$1" PENDING
  sleep 2 # slurmd refuses a launch in the second in which it revoked the job's credential
  scontrol update JobId="$1" StartTime=now; retry is "$1" RUNNING
}
settle() { retry empty; retry accounted; }

restart() {
  local pid; pid=$(cat /lab/run/slurmctld.pid)
  kill "$pid"; retry test ! -e "/proc/$pid"
  setpriv --reuid=slurm --regid=slurm --init-groups slurmctld; retry sinfo
}

configure() {
  local accounts=weights,cheap,largest,sockets,threads,shared,shards,requeued,cancelled,suspended,abandoned
  accounts+=,stopped,urgent,paused,repeated
  sacctmgr -i add account $accounts >/dev/null
  sacctmgr -i add user alice Account=$accounts >/dev/null
  sed -i '/^PartitionName=/d; s|^AccountingStorageTRES=.*|&,gres/shard|
    s/^SchedulerParameters=.*/SchedulerParameters=bf_interval=1,sched_interval=1,batch_sched_delay=0/' /etc/slurm/slurm.conf
  cat >>/etc/slurm/slurm.conf <<CONF
PreemptType=preempt/partition_prio
PreemptMode=SUSPEND,GANG
SchedulerTimeSlice=5
DebugFlags=NO_CONF_HASH
Prolog=/lab/prolog
PartitionName=DEFAULT TRESBillingWeights=CPU=0.5,Mem=0.1G,GRES/gpu=2.25,GRES/shard=0.7
PartitionName=weights Nodes=fat1,gpu[01-02] Default=YES
PartitionName=sockets Nodes=cpu-[8-9],smt1 SelectTypeParameters=CR_Socket_Memory
PartitionName=shared Nodes=excl1 OverSubscribe=FORCE:4
PartitionName=shards Nodes=gpu03
PartitionName=requeue Nodes=cpu-10 PreemptMode=REQUEUE
PartitionName=cancel Nodes=cpu-11 PreemptMode=CANCEL
PartitionName=suspend Nodes=hid1,maint1 PreemptMode=SUSPEND OverSubscribe=FORCE:1
PartitionName=urgent Nodes=cpu-[10-11],hid1,maint1 PriorityTier=2 OverSubscribe=FORCE:1
PartitionName=broken Nodes=down1
CONF
  printf '#!/bin/sh\n[ "$SLURMD_NODENAME" != down1 ]\n' >/lab/prolog; chmod +x /lab/prolog
  restart; scontrol reconfigure; sleep 1; retry sinfo
}

workload() {
  job weights weights 5 -c2 --mem=9G
  job weights weights 6 -N2 --gres=gpu:1 -n3 --mem=3333M
  job weights weights 4 -a 1-3 -c3 --mem-per-cpu=700
  job weights weights 3 -H; scancel "$id"
  job cheap weights 5 -c1 --mem=1G
  job sockets sockets 5 -w cpu-8 -c6 --mem=1G
  job sockets sockets 4 -w 'cpu-[8-9]' -N2 -n2 -c3 --mem-per-cpu=100
  job sockets sockets 3 -w cpu-9,smt1 -N2 -n2 -c6 --mem=1G
  job threads sockets 3 -w smt1 -c3 --mem=1G
  job threads sockets 3 -w smt1 --exclusive --threads-per-core=1 --mem=1G
  for _ in 1 2 3; do job shared shared 17 -c8 --mem=1G; done
  job shards shards 5 --gres=shard:3 --mem=1G
  job shards shards 4 --gres=shard:1 --mem=1G
  job shards shards 4 --gres=gpu:1 --mem=1G

  running requeued requeue 600 -c8 --mem=2G; local requeued=$id
  running cancelled cancel 600 -c8 --mem=2G
  running suspended suspend 12 -w hid1 -c8 --mem=2G
  running abandoned suspend 600 -w maint1 -c8 --mem=2G; local abandoned=$id
  sleep 3
  for node in cpu-10 cpu-11 hid1 maint1; do job urgent urgent 4 -w $node -c8 --mem=2G; done
  retry is "$abandoned" SUSPENDED; sleep 2; scancel "$abandoned"
  retry is "$requeued" PENDING; scontrol update JobId="$requeued" StartTime=now
  retry is "$requeued" RUNNING; sleep 2; runuser -u alice scancel "$requeued"
  settle
}

largest() {
  echo PriorityFlags=MAX_TRES >>/etc/slurm/slurm.conf; restart
  job largest weights 3 -c3 --mem=25G
  job largest weights 3 -c7 --gres=gpu:1 --mem=1G
  # These come last, since a restart of slurmctld makes accounting forget who cancelled a recent job.
  for user in root alice; do running stopped weights 600 --mem=1G; sleep 1; runuser -u $user scancel "$id"; done
  settle
}

fail_launch() {
  job weights broken 600
  held() { [ "$(squeue -h -j "$id" -o %r)" = "launch failed requeued held" ] && [ -z "$(squeue -h -t CG)" ]; }
  retry held
}

start_two() {
  running paused suspend 600 -w hid1 -c8 --mem=2G
  running repeated weights 600 -w fat1 -c2 --mem=9G
  sleep 2
}

pause_briefly() {
  job urgent urgent 2 -w hid1 -c8 --mem=2G
  retry is "$(named paused)" SUSPENDED; retry is "$(named paused)" RUNNING
}

requeue_both() {
  for id in $(named paused) $(named repeated); do again "$id" & done; wait
  sleep 2
}

"$1"
