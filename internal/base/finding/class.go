package finding

// A Class says where the cause of a refused launch lies. The scheduler acts on it.
type Class int

// The classes.
const (
	// Ambiguous: the cause may be the task or the machine. The scheduler tries other tasks to find out.
	Ambiguous Class = iota
	// Raced: another pull wanted the same task. The scheduler skips the task.
	Raced
	// NotNow: another actor or machine can run the task, or this one can later. The scheduler skips the task.
	NotNow
	// TaskFault: no pull can run the task as it is. The scheduler blocks the task.
	TaskFault
	// MachineFault: no other task would fare better here. The scheduler stops the pull.
	MachineFault
)

// ClassOf returns the class of a code.
func ClassOf(code string) Class {
	switch code {
	case TaskClosed, TaskTaken, WorktreeInUse:
		return Raced
	case CommitMissing, GitObjectsMissing, LFSObjectMissing, ReviewerIsWriter, TaskBlocked, TaskNotFound, TaskUndecided:
		return NotNow
	case AttemptsUsed, BranchCheckedOut, BranchExists, DependenciesDiverge, GrantOutsideWorkspace,
		GrantProtected, InputMissing, InputNotRegular, InputOutsideWorkspace, InputSizeMismatch,
		InputTooLarge, InputTranscript, InputUnreadable, LineDiverged, OwnsOutsideWrite, PathUnresolved,
		ScratchCoversWrite, StageScriptChanged, TaskIDUnusable, TaskMetadataInvalid, TaskStageInvalid, WorktreeDiverged,
		WorktreeRecordInvalid:
		return TaskFault
	case ActorInvalid, BackendUnavailable, BackendUnknown, BDFailed, BDMissing, BDTooOld, BeadsStoreChanged,
		BeadsStoreMissing, CheckUnstartable, CommandMissing, CommandNotFound, CommandUnrunnable, GitMissing, GitNoCommit,
		GitTooOld, KernelUnsupported, KeyInvalid, KeyLocked, KeyUnwritable, ProbeConnected, ProbeDeadControl, ProbeEnvironmentOpen, ProbeFilesOpen,
		ProbeNotRun, ProbePortDenied, ProbeRefused, ProbeTimedOut, ProbeUnexplained, ProcRefused,
		ProviderSettingsConflict, ProviderSettingsInvalid,
		ProviderInWorkspace, ProviderMissing, ProviderModelMissing, ProviderPaused, ProviderSkillsTooMany,
		ProviderTooOld, ProviderUnrunnable, ProviderURLInvalid, ProviderVersionUnknown, RecoveryFailed,
		RequirementUnrunnable, RuntimeFailed, RuntimeMissing, RuntimeNoTerminal, SignerUnusable, ToolchainUnusable, ToolVersionUnknown, UserNSRefused,
		WorkspaceNotCommitted:
		return MachineFault
	}
	return Ambiguous
}
