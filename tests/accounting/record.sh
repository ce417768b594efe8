#!/bin/bash
# Makes the 24.11/ folder of tests/data/accounting.tar.xz: the same jobs in every form that sacct prints.
# After the lab's workload: slurm-lab run 24.11 bash -s < record.sh | tar -x
set -euo pipefail
mkdir -p /tmp/forms/24.11 && cd /tmp/forms/24.11
# Once nothing runs, no value moves between one sacct and the next.
for user in alice bob carol dave; do scancel -u $user; done
while [ -n "$(squeue -ah)" ]; do sleep 1; done
sleep 8

columns=JobID,JobIDRaw,Cluster,JobName,User,Account,Partition,QOS,State,ExitCode,DerivedExitCode,Submit
columns+=,Eligible,Start,End,Elapsed,Suspended,Timelimit,Priority,Restarts,NodeList,AllocTRES,ReqTRES
columns+=,NTasks,TotalCPU,MaxRSS,TRESUsageInTot
wide=$(sed -E 's/(JobID|JobName|State)(,|$)/\1%30\2/g; s/TRES(UsageInTot)?(,|$)/TRES\1%-100\2/g' <<<"$columns")
all() { sacct -aD -S now-1days "$@"; }
echo "$columns" >columns
echo "$wide" >wide-columns
all -o "$columns" -P >parsable2.txt
all -o "$columns" -p >parsable.txt
all -o "$columns" -p -n >parsable-no-header.txt
all -o "$columns" -P --delimiter ';|;' >delimiter.txt
all -o "$columns" -P --delimiter $'\t' >tab.txt
all -o "$columns" -P --delimiter , >comma.txt
all -o "$columns" -P --noconvert >noconvert.txt
all -o "$columns" -P -X >allocations.txt
SLURM_TIME_FORMAT=%s all -o "$columns" -P >epoch.txt
TZ=NST3:30 all -o "$columns" -P >newfoundland.txt
all -o ALL -P >every-column.txt
all -o "$wide" >table.txt
all -o "$wide" -n >table-no-header.txt
all -o "$columns" >narrow-table.txt
all --long >long.txt
all --json >sacct.json
tar -cC .. 24.11
