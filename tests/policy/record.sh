#!/bin/bash
# Records one release's folder of tests/data/policy.tar.xz, on a new lab. Usage: record.sh VERSION FOLDER API...
set -euo pipefail
release=$1 out=$2/$1 here=$(dirname "$0")
lab() { bash "$here/../lab/slurm-lab" "$1" "$release" "${@:2}"; }
inside() { lab run bash -ec "$(declare -f restart "$1"); $1" >/dev/null; }
get() { # PATH FILE [USER]
  local token; token=$(lab run scontrol token username="${3:-root}")
  curl -sS -H "X-SLURM-USER-TOKEN: ${token#*=}" -H "X-SLURM-USER-NAME: ${3:-root}" "$SLURM_URL/$1" -o "$out/$api/$2.json"
}

restart() { # DAEMON COMMAND_THAT_NEEDS_IT...
  local pid; pid=$(cat "/lab/run/$1.pid"); kill "$pid"; while [ -e "/proc/$pid" ]; do sleep 0.3; done
  setpriv --reuid=slurm --regid=slurm --init-groups "$1"; until "${@:2}" &>/dev/null; do sleep 0.5; done
}
configure() {
  cd /etc/slurm; echo TrackWCKey=yes | tee -a slurm.conf slurmdbd.conf
  printf '%s\n' PreemptType=preempt/qos PreemptMode=requeue PriorityWeightQOS=500 PriorityWeightTRES=cpu=10 >>slurm.conf
  sed -i '/^NodeName=fat1/s/$/ Weight=30/' slurm.conf
  echo PartitionName=strict Nodes=cpu-[8-11] PriorityJobFactor=7 MinNodes=2 MaxNodes=3 MaxCPUsPerNode=6 MaxMemPerCPU=900 \
    AllowAccounts=chem DenyQos=high PreemptMode=cancel GraceTime=9 >>slurm.conf
  echo PartitionName=other Nodes=cpu-8 MaxMemPerNode=8000 DenyAccounts=bio AllowQos=high,normal >>slurm.conf
  restart slurmdbd sacctmgr show cluster; restart slurmctld sinfo; scontrol reconfigure; sleep 3
}
submit() {
  job() { runuser -u "$1" -- sbatch --parsable -D /tmp -o /dev/null --wrap true -J "${@:2}"; }
  sacctmgr -i add user alice WCKey=optics || true; sleep 2
  sacctmgr -i modify user alice set DefaultWCKey=optics || true; sleep 2
  job alice default-key --wait; job alice own-key --wait --wckey=optics; job bob no-key --wait
  a=$(job bob first -H) b=$(job bob second -H --nice=100)
  scontrol update JobId="$(job bob negative -H)" Nice=-2
  job alice waits -d "afterok:$a:$b" -w 'cpu-[8-9]' --comment=$'two\nlines'; job alice either -d "afterok:$a?afterany:$b"
  sacctmgr -i add cluster east; sacctmgr -i add account foreign Cluster=east
  sacctmgr -i add account physics Parent=foreign Cluster=east; sleep 3
}
hide() { echo PrivateData=users,accounts >>/etc/slurm/slurmdbd.conf; restart slurmdbd sacctmgr show cluster; }

lab down; eval "$(lab up)"
inside configure; lab run bash -s <"$here/../lab/policy.sh"; inside submit
for number in "${@:3}"; do
  api=v0.0.$number; mkdir -p "$out/$api"
  get "slurmdb/$api/associations" associations; get "slurmdb/$api/qos" qos
  ((number < 38)) || get "slurm/$api/licenses" licenses
  ((number < 45)) || get "slurm/$api/conf" conf
  deleted=with_deleted; ((number < 42)) || deleted=Include%20deleted%20associations
  ((number < 40)) || get "slurmdb/$api/associations?cluster=lab&$deleted=true" with_deleted
  for endpoint in ping jobs nodes partitions; do get "slurm/$api/$endpoint" $endpoint; done
  get "slurmdb/$api/jobs" slurmdb_jobs
done
lab run bash -s <"$here/truth.sh" >"$out/sacctmgr.txt"
lab run scontrol show config >"$out/config.txt"
lab run env SLURM_TIME_FORMAT=%s sacct -aXP -o JobID,JobIDRaw,Cluster,User,Account,WCKey,State,Comment,Submit,Start,End,JobName \
  >"$out/sacct.txt"
inside hide
get "slurmdb/$api/associations" as_carol carol; get "slurmdb/$api/associations" as_stranger restd
lab down
