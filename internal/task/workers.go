package task

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// workerKeyPrefix begins the metadata key of each workerRecord. Every actor has a key of its own,
// because bd merges metadata by key. A claim that was prepared from an old reading of the task can then
// erase nobody.
const workerKeyPrefix = "agentflow_worker_"

// A workerRecord says that a run of Actor has claimed the task. It has this package's Version.
type workerRecord struct {
	Version int    `json:"version"`
	Actor   string `json:"actor"`
}

// RunMetadata returns the keys that each write of a run stores on its task, starting with the claim.
// assignee is ACTOR/RUN, and evidence may be nil.
func RunMetadata(assignee string, s State, evidence *Evidence) map[string]any {
	s.Version = StateVersion
	actor := strings.TrimSuffix(assignee, "/"+s.Run)
	keys := map[string]any{
		StateKey: s,
		fmt.Sprintf("%s%.8x", workerKeyPrefix, sha256.Sum256([]byte(actor))): workerRecord{Version, actor},
	}
	if evidence != nil {
		keys[EvidenceKey] = evidence
	}
	return keys
}

// readWorkers returns the sorted actors of the task's worker records.
func (t Task) readWorkers() (actors []string, err error) {
	for key := range t.Metadata {
		if strings.HasPrefix(key, workerKeyPrefix) {
			var record workerRecord
			err = errors.Join(err, t.Decode(key, Version, &record))
			actors = append(actors, record.Actor)
		}
	}
	slices.Sort(actors)
	return actors, err
}
