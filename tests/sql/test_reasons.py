"""The kind of each reason that Slurm 24.11 and later give."""

import itertools

RESOURCES = ["BB", "Billing", "Cpu", "Energy", "GRES", "License", "Mem", "Node", "Unknown"]
# Slurm has a reason for most pairs of a limit and a resource.
LIMITS = """
    AssocGrp{} AssocGrp{}Limit AssocGrp{}Minutes AssocGrp{}RunMinutes AssocMax{}PerJob AssocMax{}PerNode
    AssocMax{}MinutesPerJob QOSGrp{} QOSGrp{}Minutes QOSGrp{}RunMinutes QOSMax{}PerJob QOSMax{}PerNode
    QOSMax{}PerUser QOSMax{}MinutesPerJob QOSMin{} Max{}PerAccount Max{}RunMinsPerAccount
    Max{}RunMinsPerUser"""
KINDS = {
    "priority": "None Priority SchedDefer",
    "licenses": "Licenses",
    "hardware": """BurstBufferResources Constraints FrontEndDown MpiPortsBusy NodeDown NvidiaImexChannels
        PartitionDown PartitionInactive ReqNodeNotAvail Reservation Resources""",
    "own": """BadConstraints BeginTime DeadLine Dependency DependencyNeverSatisfied InvalidAccount InvalidQOS
        JobArrayTaskLimit JobHeldUser""",
    "held": "BurstBufferOperation JobHeldAdmin JobHoldMaxRequeue ReservationDeleted ReservationInvalid",
    "limits": """AccountNotAllowed AccountingPolicy AssocGrpJobsLimit AssocGrpSubmitJobsLimit
        AssocGrpWallLimit AssocMaxJobsLimit AssocMaxSubmitJobLimit AssocMaxWallDurationPerJobLimit
        AssociationJobLimit AssociationResourceLimit AssociationTimeLimit MaxJobsPerAccount MaxMemPerLimit
        MaxPoweredUpNodes MaxSubmitJobsPerAccount PartitionConfig PartitionNodeLimit PartitionTimeLimit
        QOSGrpJobsLimit QOSGrpSubmitJobsLimit QOSGrpWallLimit QOSJobLimit QOSMaxJobsPerUserLimit
        QOSMaxSubmitJobPerUserLimit QOSMaxWallDurationPerJobLimit QOSMinCpuNotSatisfied QOSNotAllowed
        QOSResourceLimit QOSTimeLimit QOSUsageThreshold""",
    "other": """BurstBufferStageIn Cleaning FedJobLock InactiveLimit JobLaunchFailure NonZeroExitCode
        OutOfMemory Prolog RaisedSignal SystemFailure TimeLimit""",
}
DESCRIPTIONS = {
    "launch failed requeued held": "held",
    "ReqNodeNotAvail, UnavailableNodes:hold01": "hardware",
}


def test_every_reason_of_slurms_has_its_kind(collected):
    expected = {reason: kind for kind, reasons in KINDS.items() for reason in reasons.split()} | DESCRIPTIONS
    for limit, resource in itertools.product(LIMITS.split(), RESOURCES):
        expected[limit.format(resource)] = "limits"
    query = "SELECT reason, reason_kind(reason) FROM unnest(%s::text[]) reason"
    assert dict(collected.db.rows(query, list(expected))) == expected
