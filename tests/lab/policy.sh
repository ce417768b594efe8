# A tree three deep, with a different value for every limit. Usage: slurm-lab run VERSION bash -s < policy.sh
set -e
manage() { said=$(sacctmgr -i "$@" 2>&1) || { echo "$said" >&2; false; }; }
manage add qos scavenger,retired
manage add qos capped Priority=11 UsageFactor=0.5 UsageThreshold=0.25 LimitFactor=2 GraceTime=12 \
  Flags=DenyOnLimit,NoDecay Preempt=scavenger PreemptMode=requeue PreemptExemptTime=00:13:00 \
  GrpJobs=14 GrpJobsAccrue=15 GrpSubmitJobs=16 GrpWall=17 GrpTRES=cpu=18,mem=19G,gres/gpu:a100=2 \
  GrpTRESMins=cpu=2000 GrpTRESRunMins=cpu=2100 MaxWall=22 MaxTRESPerJob=node=23 MaxTRESPerNode=cpu=24 \
  MaxTRESMinsPerJob=cpu=2500 MinTRESPerJob=cpu=1 MinPrioThresh=26 \
  MaxJobsPerUser=27 MaxJobsAccruePerUser=28 MaxSubmitJobsPerUser=29 MaxTRESPerUser=cpu=2,gres/gpu=0 \
  MaxJobsPerAccount=31 MaxJobsAccruePerAccount=32 MaxSubmitJobsPerAccount=33 \
  MaxTRESPerAccount=billing=34
sinfo -V | grep -q ' 22\.05' ||
  manage modify qos capped set MaxTRESRunMinsPerUser=cpu=3000 MaxTRESRunMinsPerAccount=cpu=3500
manage add qos closed MaxJobsPerUser=0 UsageFactor=0
manage add account science Fairshare=40
manage add account earth Parent=science Fairshare=41 Priority=42 QOS=normal,capped,scavenger DefaultQOS=scavenger \
  GrpJobs=43 GrpJobsAccrue=44 GrpSubmitJobs=45 GrpWall=4600 GrpTRES=cpu=47,mem=48G GrpTRESMins=billing=49000 \
  GrpTRESRunMins=cpu=50000 MaxJobs=51 MaxJobsAccrue=52 MaxSubmitJobs=53 MaxWall=54 MaxTRES=cpu=55 \
  MaxTRESPerNode=gres/gpu=2 MaxTRESMins=cpu=5700 MinPrioThresh=58
manage add account ocean,ended Parent=earth
manage add user carol Account=ocean,ended
manage add user dave Account=ocean Partition=short Fairshare=parent MaxJobs=0
# Slurm remembers a deleted account only if it has had a job.
runuser -u carol -- sbatch --wait -D /tmp -o /dev/null -A ended -w fat1 -t 5 -J graded --wrap true \
  --comment='NSF-2231|part "b"' --wckey=tides --nice=7 >/dev/null
for _ in {1..60}; do sacct -nX --name graded -a -o State | grep -q COMPLETED && break; sleep 0.5; done
manage delete user carol Account=ended
manage delete account ended
manage delete qos retired
