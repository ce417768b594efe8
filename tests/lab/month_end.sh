# Runs inside a lab that was started with LAB_CLOCK, after the functions of usage.sh. Its scenes are minutes apart.

jump() { # EPOCH
  printf '%+d\n' $(($1 - $(LD_PRELOAD= date +%s))) >/etc/faketimerc.new; mv /etc/faketimerc.new /etc/faketimerc
  sleep 2 # each process reads the file again after a second
}
run_as() { # USER NAME ACCOUNT SBATCH_OPTION...
  id=$(runuser -u "$1" -- sbatch --parsable -o /dev/null -J "$2" -A "$3" --wrap "sleep infinity" "${@:4}")
}
all_running() { local waiting; waiting=$(squeue -ah -t PD,CF) && [ -z "$waiting" ]; }
reserve() { scontrol create reservation ReservationName="$1" StartTime=now Duration="$2" "${@:3}" >/dev/null; }
end_jobs() { for name in "$@"; do scancel -n "$name"; done; quiet; }
quiet() { calm() { [ -z "$(squeue -ah -t CG)" ] && sdiag | grep -q 'DBD Agent queue size: *0'; }; retry calm; }

set_up() {
  for what in "add account science,repair,dropped,joined" "modify account physics,chem set Parent=science" \
    "add account hep Parent=physics" "add user alice Account=hep" "modify user alice set QOS+=high"; do
    sacctmgr -i $what >/dev/null
  done
  sed -i '/^PartitionName=/d; s/^SlurmdTimeout=.*/SlurmdTimeout=60000/
    s/^SchedulerParameters=.*/SchedulerParameters=bf_interval=1,sched_interval=1,batch_sched_delay=0/' /etc/slurm/slurm.conf
  cat >>/etc/slurm/slurm.conf <<CONF
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
DebugFlags=NO_CONF_HASH
MinJobAge=86400
PartitionName=DEFAULT TRESBillingWeights=CPU=1.5,Mem=0.25G,GRES/gpu=10
PartitionName=batch Nodes=cpu-[8-11],fat1,gpu[01-02],smt1,hid1,maint1,down1,lost1,excl1 Default=YES DefaultTime=12:00:00
PartitionName=urgent Nodes=cpu-10 PriorityTier=2
CONF
  restart; scontrol reconfigure; sleep 1; retry sinfo
  idle() { [ "$(sinfo -Nh -p batch -o %t | sort -u)" = idle ]; }; retry idle
}

begin() {
  reserve course 70 Nodes=cpu-8 Accounts=chem,bio,physics
  reserve own 30 Nodes=cpu-9 Users=bob
  reserve both 11 Nodes=smt1 CoreCnt=3 Users=alice,bob Accounts=physics
  reserve firmware 20 Nodes=maint1 Users=root Flags=MAINT
  reserve others 20 Nodes=hid1 Users=-dave
  reserve cards 45 Nodes=gpu02 TRES=gres/gpu:v100=1 Accounts=hep || true # Slurm 22.05 cannot reserve GPUs
  run_as carol lesson chem --reservation=course -c2 --mem=1G
  run_as alice crossing hep -w gpu01 --gres=gpu:a100:2 -c3 --mem=9G -q high --comment=grant-7
  run_as alice wide physics -w fat1,gpu01 -N2 -n5 --mem=3G
  run_as bob preempted physics -w cpu-10 -c8 --mem=2G
  run_as carol failed chem -w cpu-11 -c4 --mem=5G
  run_as bob paused chem -w fat1 -c4 --mem=8G
  run_as dave endless bio -w fat1 -c2 --mem=1G
  retry all_running; quiet
}

interrupt() {
  run_as dave urgent bio -p urgent -c8 --mem=1G; retry is "$id" RUNNING
  scontrol update NodeName=cpu-11 State=DOWN Reason="bad DIMM"
  scontrol suspend "$(named paused)"
  retry is "$(named failed)" PENDING; retry is "$(named preempted)" PENDING
  end_jobs lesson
}

resume() { scontrol resume "$(named paused)"; end_jobs failed preempted urgent; }
end_some() { end_jobs paused wide; }

next_hour() { end_jobs crossing; }

# Polls know the times of these only as well as their interval.
reserve_more() {
  reserve repair 40 Nodes=down1,lost1 Accounts=repair
  reserve dropped 600 Nodes=excl1 Accounts=dropped
  reserve changed 40 Nodes=hid1 Accounts=chem
  quiet
}
disturb() {
  scontrol update NodeName=down1 State=DOWN Reason=fan
  scontrol delete ReservationName=dropped
  scontrol update ReservationName=changed Accounts=joined
  quiet
}
