--- The scheduler's settings, as the commands name them.

---@type { label: string, field: string, preemption: boolean?, flag: cmd.Flag }[]
-- stylua: ignore
return {
  { label = "Scheduler Algorithm", field = "SchedulerAlgorithm",
    flag = { "scheduler-algorithm", "string", "Fill nodes one by one, or keep them level.", value = "binpack|spread" } },
  { label = "Memory Oversubscription", field = "MemoryOversubscriptionEnabled",
    flag = { "memory-oversubscription", "bool", "Grant tasks their memory_max." } },
  { label = "Reject Job Registration", field = "RejectJobRegistration",
    flag = { "reject-job-registration", "bool", "Refuse to register, dispatch or scale jobs." } },
  { label = "Pause Eval Broker", field = "PauseEvalBroker",
    flag = { "pause-eval-broker", "bool", "Leave evaluations waiting, so that nothing is scheduled." } },
  { label = "Preemption System Scheduler", field = "SystemSchedulerEnabled", preemption = true,
    flag = { "preempt-system-scheduler", "bool", "Let system jobs evict those of a lower priority." } },
  { label = "Preemption Service Scheduler", field = "ServiceSchedulerEnabled", preemption = true,
    flag = { "preempt-service-scheduler", "bool", "The same for service jobs." } },
  { label = "Preemption Batch Scheduler", field = "BatchSchedulerEnabled", preemption = true,
    flag = { "preempt-batch-scheduler", "bool", "The same for batch jobs." } },
  { label = "Preemption SysBatch Scheduler", field = "SysBatchSchedulerEnabled", preemption = true,
    flag = { "preempt-sysbatch-scheduler", "bool", "The same for sysbatch jobs." } },
}
