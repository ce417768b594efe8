# What was done between the moments. Usage: slurm-lab run VERSION bash -s b|c < changes.sh
id() { squeue -ah -n "$1" -o %A | head -1; }
sub() { runuser -u "$1" -- sbatch -D /tmp -o /dev/null -J "$2" --wrap "$3" "${@:4}"; }
again() { j=$(id "$1"); scontrol requeue $j; sleep 5; scontrol update JobId=$j StartTime=now "${@:2}"; }
case $1 in
b) runuser -u bob -- scancel -n shared-2
   scancel $(squeue -h -n throttled -t R -o %i | sort | head -1) $(squeue -h -n stepped -t R -o %i | sort | head -1)
   scancel -n on-drained; scancel -n gpu-untyped
   scontrol resume $(id suspended); scontrol release $(id held)
   scontrol update JobId=$(id two-partitions) TimeLimit=60
   scontrol update NodeName=down1 State=RESUME
   scontrol update NodeName=gpu02 State=DRAIN Reason="Xid 79"
   sub carol blink "sleep 1" -w fat1 # starts and ends between two polls
   again requeued ReqNodeList=smt1 ;; # stays pending until c, then runs on another node
c) scancel -n unequal; scancel -n gpu-multi; scancel $(squeue -h -n het -o %i | head -1 | cut -d+ -f1)
   scancel -n live-step; scancel -n stepped; scontrol suspend $(id unlimited)
   sleep 4; scontrol update NodeName=gpu02 State=RESUME; slurmd -N lost1
   scontrol update NodeName=excl1 State=DOWN Reason="power supply" # requeues its job
   scontrol delete ReservationName=fw
   sub alice whole-cores "sleep infinity" -w smt1 -n3 --mem-per-cpu=700
   sub bob mem-zero "sleep infinity" -w maint1 --mem=0 ;;
esac
