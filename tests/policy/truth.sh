# What sacctmgr says of the associations and, after an empty line, of the QOS. The names are the views' own.
show() { echo "$2" | tr , '|'; sacctmgr -nP show $1 format="${2/MinPrioThreshold/MinPrioThres}"; }
both=Priority,GrpJobs,GrpJobsAccrue,GrpSubmitJobs,GrpWall,GrpTRES,GrpTRESMins,GrpTRESRunMins,MaxWall,MinPrioThreshold
both+=,MaxTRESPerJob,MaxTRESPerNode,MaxTRESMinsPerJob
show "assoc cluster=lab" Account,User,Partition,ParentName,Share,QOS,DefaultQOS,MaxJobs,MaxJobsAccrue,MaxSubmitJobs,$both
echo
qos=Name,UsageFactor,UsageThres,LimitFactor,GraceTime,Flags,Preempt,PreemptMode,PreemptExemptTime,MinTRESPerJob,$both
for holder in User Account; do
  qos+=,MaxJobsPer$holder,MaxJobsAccruePer$holder,MaxSubmitJobsPer$holder,MaxTRESPer$holder
  sinfo -V | grep -q ' 22\.05' || qos+=,MaxTRESRunMinsPer$holder
done
show qos $qos
