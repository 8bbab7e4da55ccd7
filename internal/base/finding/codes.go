package finding

// This file is the table of finding codes. A code is stable across releases, and
// docs/reference/findings.md gives its cause and its remedy under the same headings.
//
// To add a code, declare it here and add a row to that page. If the code can refuse
// the launch of a task, also give it a class in ClassOf.

// Manifest, policy and lock files.
const (
	ManifestMissing      = "manifest-missing"
	PolicyMissing        = "policy-missing"
	LockMissing          = "lock-missing"
	ManifestUnreadable   = "manifest-unreadable"
	PolicyUnreadable     = "policy-unreadable"
	LockUnreadable       = "lock-unreadable"
	ManifestInvalid      = "manifest-invalid"
	PolicyInvalid        = "policy-invalid"
	LockInvalid          = "lock-invalid"
	ManifestUnknownField = "manifest-unknown-field"
	PolicyUnknownField   = "policy-unknown-field"
	LockUnknownField     = "lock-unknown-field"
	ManifestTooLarge     = "manifest-too-large"
	PolicyTooLarge       = "policy-too-large"
	LockTooLarge         = "lock-too-large"
	ManifestUnsupported  = "manifest-unsupported"
	PolicyUnsupported    = "policy-unsupported"
	LockUnsupported      = "lock-unsupported"
	HideInvalid          = "hide-invalid"
	CommandMissing       = "command-missing"
	LimitMissing         = "limit-missing"
	WaitInvalid          = "wait-invalid"
	WaitUnobservable     = "wait-unobservable"
	CleanupNone          = "cleanup-none"
	NoteInvalid          = "note-invalid"
	NoteUnwritable       = "note-unwritable"
	EnvReserved          = "env-reserved"
)

// Workspace, grants and consent.
const (
	HomeUnknown           = "home-unknown"
	WorkspaceUnsafe       = "workspace-unsafe"
	PathUnresolved        = "path-unresolved"
	GrantOutsideWorkspace = "grant-outside-workspace"
	GrantProtected        = "grant-protected"
	OwnsOutsideWrite      = "owns-outside-write"
	ScratchCoversWrite    = "scratch-covers-write"
	ReadMissing           = "read-missing"
	ConsentNeeded         = "consent-needed"
	TrustRequestInvalid   = "trust-request-invalid"
	TrustDamaged          = "trust-damaged"
	TrustUnsupported      = "trust-unsupported"
	TrustUnwritable       = "trust-unwritable"
)

// Inputs and programs.
const (
	InputMissing          = "input-missing"
	InputNotRegular       = "input-not-regular"
	InputUnreadable       = "input-unreadable"
	InputOutsideWorkspace = "input-outside-workspace"
	InputSizeMismatch     = "input-size-mismatch"
	InputTooLarge         = "input-too-large"
	InputTranscript       = "input-transcript"
	InputChanged          = "input-changed"
	CommandNotFound       = "command-not-found"
	CommandUnrunnable     = "command-unrunnable"
	RequirementUnrunnable = "requirement-unrunnable"
	CheckUnstartable      = "check-unstartable"
)

// Skills and other assets.
const (
	AssetUnreviewed      = "asset-unreviewed"
	SkillMissing         = "skill-missing"
	SkillMoved           = "skill-moved"
	SkillChanged         = "skill-changed"
	AssetChanged         = "asset-changed"
	ApprovalNeeded       = "approval-needed"
	SignatureInvalid     = "signature-invalid"
	KeyUntrusted         = "key-untrusted"
	CapabilityUndeclared = "capability-undeclared"
	AssetRevoked         = "asset-revoked"
	AssetQuarantined     = "asset-quarantined"
	AssetHoldsHidden     = "asset-holds-hidden"
	AssetUnused          = "asset-unused"
	DigestMismatch       = "digest-mismatch"
	PinNew               = "pin-new"
	KeyNew               = "key-new"
	ApprovalOlder        = "approval-older"
	RevocationDropped    = "revocation-dropped"
	AssetExists          = "asset-exists"
	AssetUnwritable      = "asset-unwritable"
	QuarantineUnreadable = "quarantine-unreadable"
	AssetMissing         = "asset-missing"
	AssetAmbiguous       = "asset-ambiguous"
	AssetOutside         = "asset-outside"
	AssetInvalid         = "asset-invalid"
	AssetTooLarge        = "asset-too-large"
	AssetEntryMissing    = "asset-entry-missing"
	AssetTraversal       = "asset-traversal"
	AssetFloating        = "asset-floating"
	AssetUnparsable      = "asset-unparsable"
	AssetUntidy          = "asset-untidy"
	AssetUncovered       = "asset-uncovered"
	AssetUnreadable      = "asset-unreadable"
	LockUnwritable       = "lock-unwritable"
	StoreUnwritable      = "store-unwritable"
	QuarantineUnwritable = "quarantine-unwritable"
	KeyInvalid           = "key-invalid"
	KeyLocked            = "key-locked"
	KeyUnwritable        = "key-unwritable"
	RegistryReference    = "registry-reference"
	RegistryUnauthorized = "registry-unauthorized"
	RegistryNotFound     = "registry-not-found"
	RegistryUnreachable  = "registry-unreachable"
	RegistryFailed       = "registry-failed"
	RegistryNotAsset     = "registry-not-asset"
	RegistryUnsigned     = "registry-unsigned"
)

// Images.
const (
	ImageNotPulled  = "image-not-pulled"
	ImageUnsigned   = "image-unsigned"
	ImageConflict   = "image-conflict"
	ImagePlatform   = "image-platform"
	ImageInvalid    = "image-invalid"
	ImageUnsafe     = "image-unsafe"
	ImageTooLarge   = "image-too-large"
	ImageUnwritable = "image-unwritable"
	ImageDamaged    = "image-damaged"
	ImageInUse      = "image-in-use"
	ImageUnknown    = "image-unknown"
)

// Sources.
const (
	SourceAmbiguous   = "source-ambiguous"
	SourceInvalid     = "source-invalid"
	SourceUnreachable = "source-unreachable"
	SourceFloating    = "source-floating"
	SourceNoProgram   = "source-no-program"
	SourceSubmodule   = "source-submodule"
	SourceUnwritable  = "source-unwritable"
	RevisionUnknown   = "revision-unknown"
	RevisionAmbiguous = "revision-ambiguous"
	NPMMissing        = "npm-missing"
)

// Preflight against a base.
const (
	BaseUnknown       = "base-unknown"
	BaseInvalid       = "base-invalid"
	PermissionWidened = "permission-widened"
)

// Verifying receipts.
const (
	ReceiptMissing     = "receipt-missing"
	ReceiptMismatch    = "receipt-mismatch"
	ReceiptReused      = "receipt-reused"
	ReceiptInvalid     = "receipt-invalid"
	ReceiptTooLarge    = "receipt-too-large"
	ReceiptForeign     = "receipt-foreign"
	ReceiptUnsupported = "receipt-unsupported"
	ReceiptUntrusted   = "receipt-untrusted"
	ReceiptRevoked     = "receipt-revoked"
	MergeUnproved      = "merge-unproved"
	CloneShallow       = "clone-shallow"
	RangeEmpty         = "range-empty"
)

// Sandbox and probe.
const (
	BackendUnknown          = "backend-unknown"
	BackendUnavailable      = "backend-unavailable"
	KernelUnsupported       = "kernel-unsupported"
	UserNSRefused           = "userns-refused"
	ProcRefused             = "proc-refused"
	RuntimeMissing          = "runtime-missing"
	RuntimeFailed           = "runtime-failed"
	RuntimeNoTerminal       = "runtime-no-terminal"
	SandboxFailed           = "sandbox-failed"
	LimitUnenforceable      = "limit-unenforceable"
	FolderTooLarge          = "folder-too-large"
	SeatbeltPathInvalid     = "seatbelt-path-invalid"
	SeatbeltPathTooLong     = "seatbelt-path-too-long"
	SeatbeltPathConflict    = "seatbelt-path-conflict"
	SeatbeltDeviceGrant     = "seatbelt-device-grant"
	SeatbeltProfileTooLarge = "seatbelt-profile-too-large"
	SeatbeltConfigInvalid   = "seatbelt-config-invalid"
	SeatbeltProfileRejected = "seatbelt-profile-rejected"
	SandboxNested           = "sandbox-nested"
	TerminalUnavailable     = "terminal-unavailable"
	ProbeDeadControl        = "probe-dead-control"
	ProbeConnected          = "probe-connected"
	ProbeFilesOpen          = "probe-files-open"
	ProbeEnvironmentOpen    = "probe-environment-open"
	ProbePortDenied         = "probe-port-denied"
	ProbeRefused            = "probe-refused"
	ProbeTimedOut           = "probe-timed-out"
	ProbeUnexplained        = "probe-unexplained"
)

// Providers, toolchains and network.
const (
	ProviderSettingsInvalid  = "provider-settings-invalid"
	ProviderSettingsConflict = "provider-settings-conflict"

	ProviderMissing        = "provider-missing"
	ProviderInWorkspace    = "provider-in-workspace"
	ProviderTooOld         = "provider-too-old"
	ProviderVersionUnknown = "provider-version-unknown"
	ProviderUnrunnable     = "provider-unrunnable"
	CapabilityMissing      = "capability-missing"
	FieldUnenforced        = "field-unenforced"
	InstructionsUnusable   = "instructions-unusable"
	PromptMissing          = "prompt-missing"
	KeychainLocked         = "keychain-locked"
	KeychainDenied         = "keychain-denied"
	KeychainTimeout        = "keychain-timeout"
	KeychainFailed         = "keychain-failed"
	ListenDenied           = "listen-denied"
	HostDenied             = "host-denied"
	ProviderModelMissing   = "provider-model-missing"
	ProviderURLInvalid     = "provider-url-invalid"
	UpstreamProxyInvalid   = "upstream-proxy-invalid"
	ProviderSkillsTooMany  = "provider-skills-too-many"
	LoginMissing           = "login-missing"
	LoginInvalid           = "login-invalid"
	LoginExpired           = "login-expired"
	LoginNotBrokered       = "login-not-brokered"
	BudgetInvalid          = "budget-invalid"
	BrokerRouteInvalid     = "broker-route-invalid"
	NetworkEntryInvalid    = "network-entry-invalid"
	ToolchainUnlisted      = "toolchain-unlisted"
	ToolchainUnknown       = "toolchain-unknown"
	PackagesUnknown        = "packages-unknown"
	ToolchainUnusable      = "toolchain-unusable"
	ToolVersionUnknown     = "tool-version-unknown"
)

// Init and doctor.
const (
	ManifestExists       = "manifest-exists"
	InitFailed           = "init-failed"
	AgentsFileUnsuitable = "agents-file-unsuitable"
	CheckFailed          = "check-failed"
	ChecksNotFound       = "checks-not-found"
	CanUnknown           = "can-unknown"
	ProbeNotRun          = "probe-not-run"
)

// Tasks and Beads.
const (
	BDMissing           = "bd-missing"
	BDTooOld            = "bd-too-old"
	BDFailed            = "bd-failed"
	TrackerFailed       = "tracker-failed"
	BeadsStoreMissing   = "beads-store-missing"
	ActorInvalid        = "actor-invalid"
	TaskNotFound        = "task-not-found"
	TaskClosed          = "task-closed"
	TaskBlocked         = "task-blocked"
	TaskTaken           = "task-taken"
	AttemptsUsed        = "attempts-used"
	TaskMetadataInvalid = "task-metadata-invalid"
	TaskStageInvalid    = "task-stage-invalid"
	TaskMetadataNewer   = "task-metadata-newer"
	ClaimStranded       = "claim-stranded"
	CloseRefused        = "close-refused"
	CloseUnclaimed      = "close-unclaimed"
	CommentFailed       = "comment-failed"
)

// Pulls.
const (
	RootUnknown        = "root-unknown"
	RootEmpty          = "root-empty"
	StageUnknown       = "stage-unknown"
	CapabilityUnknown  = "capability-unknown"
	TaskUnchanged      = "task-unchanged"
	ConfigMissing      = "config-missing"
	ConfigUnreadable   = "config-unreadable"
	ConfigInvalid      = "config-invalid"
	ConfigUnknownField = "config-unknown-field"
	ConfigTooLarge     = "config-too-large"
	ConfigUnsupported  = "config-unsupported"
	NotifyFailed       = "notify-failed"
	ProviderPaused     = "provider-paused"
	PauseUnreadable    = "pause-unreadable"
	PauseUnwritable    = "pause-unwritable"
)

// Importing beans.
const (
	BeanMissing       = "bean-missing"
	BeanInvalid       = "bean-invalid"
	BeanUnreadable    = "bean-unreadable"
	BeanTooLarge      = "bean-too-large"
	BeanParentInvalid = "bean-parent-invalid"
	BeanHeld          = "bean-held"
	BeanLinkDangling  = "bean-link-dangling"
	BeanChanged       = "bean-changed"
)

// Watching CI.
const (
	CITaskInvalid     = "ci-task-invalid"
	CIWriterUnknown   = "ci-writer-unknown"
	CITooManyChecks   = "ci-too-many-checks"
	CIUnsteady        = "ci-unsteady"
	GitHubURLInvalid  = "github-url-invalid"
	GitHubRedirected  = "github-redirected"
	GitHubDenied      = "github-denied"
	GitHubNotFound    = "github-not-found"
	GitHubRateLimited = "github-rate-limited"
	GitHubUnavailable = "github-unavailable"
)

// Git and worktrees.
const (
	GitMissing            = "git-missing"
	GitTooOld             = "git-too-old"
	GitFailed             = "git-failed"
	GitViewFailed         = "git-view-failed"
	GitViewShallow        = "git-view-shallow"
	WorktreeFailed        = "worktree-failed"
	ReceiptFailed         = "receipt-failed"
	ReceiptLocal          = "receipt-local"
	GitDirInvalid         = "git-dir-invalid"
	GitNoCommit           = "git-no-commit"
	WorkspaceNotCommitted = "workspace-not-committed"
	GitFilter             = "git-filter"
	GitPathRefused        = "git-path-refused"
	GitObjectsMissing     = "git-objects-missing"
	LFSObjectMissing      = "lfs-object-missing"
	SignerUnusable        = "signer-unusable"
	CommitUnsigned        = "commit-unsigned"
	SubmoduleMissing      = "submodule-missing"
	TaskIDUnusable        = "task-id-unusable"
	BranchExists          = "branch-exists"
	BranchCheckedOut      = "branch-checked-out"
	WorktreeDiverged      = "worktree-diverged"
	CommitMissing         = "commit-missing"
	LineDiverged          = "line-diverged"
	ReviewerIsWriter      = "reviewer-is-writer"
	StageScriptChanged    = "stage-script-changed"
	SubjectDiffers        = "subject-differs"
	DependenciesDiverge   = "dependencies-diverge"
	IgnoredChanged        = "ignored-changed"
	IgnoredRemoved        = "ignored-removed"
	WorktreeNotFound      = "worktree-not-found"
	WorktreeInUse         = "worktree-in-use"
	WorktreeDirty         = "worktree-dirty"
	WorktreeUnmerged      = "worktree-unmerged"
	WorktreeIsWorkspace   = "worktree-is-workspace"
	WorktreeRecordInvalid = "worktree-record-invalid"
	WorktreeRecordNewer   = "worktree-record-newer"
)

// History.
const (
	HistoryNotFound          = "history-not-found"
	HistoryAmbiguous         = "history-ambiguous"
	HistorySourceUnreachable = "history-source-unreachable"
	SummaryRejected          = "summary-rejected"
	HistoryQueryTooLong      = "history-query-too-long"
	HistoryPatternInvalid    = "history-pattern-invalid"
	HistoryFolderUnusable    = "history-folder-unusable"
	HistoryPassedOver        = "history-passed-over"
	HistoryIndexDamaged      = "history-index-damaged"
	HistoryIndexNewer        = "history-index-newer"
	HistoryNoteUnreadable    = "history-note-unreadable"
	HistoryKeyUnusable       = "history-key-unusable"
	HistoryUnwritable        = "history-unwritable"
)

// Usage.
const (
	UsageUnwritten  = "usage-unwritten"
	UsageUnreadable = "usage-unreadable"
	UsageTorn       = "usage-torn"
	UsageNewer      = "usage-newer"
	UsageUndecided  = "usage-undecided"
)

// During and after a run.
const (
	NotAWorker         = "not-a-worker"
	ReportRejected     = "report-rejected"
	ReasonRejected     = "reason-rejected"
	ReportsUnfiled     = "reports-unfiled"
	TaskUndecided      = "task-undecided"
	NothingToDecide    = "nothing-to-decide"
	DecidedAlready     = "decided-already"
	DecisionRefused    = "decision-refused"
	DecisionUnfinished = "decision-unfinished"
	CheckpointUnstored = "checkpoint-unstored"
	CheckpointIgnored  = "checkpoint-ignored"
	ControlFileCreated = "control-file-created"
	ControlFileChanged = "control-file-changed"
	WriteDiscarded     = "write-discarded"
	PublishFailed      = "publish-failed"
	PublishConflict    = "publish-conflict"
	CopyFailed         = "copy-failed"
	SecretInWork       = "secret-in-work"
	SecretExposed      = "secret-exposed"
	DiskLow            = "disk-low"
	Survivor           = "survivor"
	LimitLifted        = "limit-lifted"
	RunIncomplete      = "run-incomplete"
	RunNotFound        = "run-not-found"
	RunAmbiguous       = "run-ambiguous"
	RestoreIncomplete  = "restore-incomplete"
	RestoreUnavailable = "restore-unavailable"
	RestoreSkipped     = "restore-skipped"
	RecordFailed       = "record-failed"
	RecordUnreadable   = "record-unreadable"
	RecordPruned       = "record-pruned"
	RecordTorn         = "record-torn"
	RunBusy            = "run-busy"
	RecoveryFailed     = "recovery-failed"
	BeadsStoreChanged  = "beads-store-changed"
	Unclassified       = "error"
)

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
