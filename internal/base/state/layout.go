package state

// The entries of the state folder, $XDG_STATE_HOME/agentflow. Other releases of agentflow share
// that folder, so these names never change.
const (
	AgentsDir          = "agents"          // the agent CLIs' own caches
	AssetStoreDir      = "store"           // verified copies of assets, by digest
	CachesDir          = "caches"          // the toolchains' caches, by project
	CopiesDir          = "copies"          // the content that undoing a run may need, by workspace
	FingerprintKeyFile = "fingerprint.key" // the key for the fingerprints of runs' secrets
	GitViewsDir        = "gitviews"        // the filtered histories that workers see, by repository
	HistoryDir         = "history"         // the history's index and summaries; its key is history.key
	ImagesDir          = "images"          // the cache of container images
	PathLocksDir       = "turns"           // the queue of locks on write paths
	PausesDir          = "pauses"          // the providers that are down or at a usage limit
	ProjectsFile       = "projects.json"   // the projects that status no longer looks for
	QuarantineDir      = "quarantine"      // copies of what failed a check, and the barred digests
	RunsDir            = "runs"            // one folder for each run
	SurveysDir         = "surveys"         // the stamps of files that hold no credential, by folder
	UnsettledDir       = "unsettled"       // one marker for each run that may need recovery
	UsageFile          = "usage.jsonl"     // one line of usage for each run
	WorktreesDir       = "worktrees"       // the tasks' worktrees and their records, by repository
)
