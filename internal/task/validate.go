package task

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/ui"
)

// The metadata keys in which a person lists a task's paths.
const (
	OwnsKey   = "owns"
	InputsKey = "inputs"
)

// Paths are the files that a task names. Each list is nil if its key is absent.
type Paths struct {
	// Owns narrows the manifest's write paths.
	Owns []string
	// Inputs are the task's own input files.
	Inputs []string
}

// Validate returns the task's paths, and everything in its labels, paths and State
// that keeps it from being launched.
func (t Task) Validate() (Paths, error) {
	var malformed, emptyOwns error
	if t.MetadataMalformed {
		malformed = fixWithUpdate(t, finding.TaskMetadataInvalid, "has metadata that is not a JSON object",
			"make it an object", "--metadata '{}'")
	}
	owns, ownsErr := readPaths(t, OwnsKey)
	inputs, inputsErr := readPaths(t, InputsKey)
	_, stateErr := t.State()
	if owns != nil && len(owns) == 0 {
		emptyOwns = fixWithUpdate(t, finding.TaskMetadataInvalid, `has an empty "owns", so a worker could write nothing`,
			"list its paths, or drop the limit", "--unset-metadata owns")
	}
	return Paths{owns, inputs}, errors.Join(malformed, t.CheckStage(), ownsErr, inputsErr, stateErr, emptyOwns)
}

// fixWithUpdate returns a finding about t that `bd update` with these flags puts right.
func fixWithUpdate(t Task, code, problem, advice, flags string) error {
	return finding.WithRemedy(code, fmt.Sprintf("task %s %s", t.ID, problem),
		finding.Remedy{Advice: advice + " with", Command: "bd update " + ui.Word(t.ID) + " " + flags})
}

// CheckStage returns an error unless the task's labels give it exactly one stage.
func (t Task) CheckStage() error {
	switch stages := t.Stages(); {
	case slices.Contains(stages, ""):
		return fixWithUpdate(t, finding.TaskStageInvalid, "has a stage label with no name", "remove it", "--remove-label "+StagePrefix)
	case len(stages) > 1:
		// A review or a CI task that has a second label has most likely inherited it.
		extra := max(slices.IndexFunc(stages, func(stage string) bool { return stage != StageReview && stage != StageCI }), 0)
		return fixWithUpdate(t, finding.TaskStageInvalid, "has several stages: "+StagePrefix+strings.Join(stages, ", "+StagePrefix),
			"keep only one", "--remove-label "+ui.Word(StagePrefix+stages[extra]))
	case t.StageInDoubt:
		return t.inheritedStageError()
	}
	return nil
}

func readPaths(t Task, key string) ([]string, error) {
	raw, ok := t.Metadata[key]
	if !ok {
		return nil, nil
	}
	paths, ok := decodePaths(raw)
	if !ok {
		return nil, fixWithUpdate(t, finding.TaskMetadataInvalid,
			fmt.Sprintf("has %q set to %.80s, which is not a path or a list of paths", key, raw),
			"set it", fmt.Sprintf(`--metadata '{"%s":["PATH"]}'`, key))
	}
	return paths, nil
}

// decodePaths accepts a list of paths, one path, or a list inside a string, which
// is how `bd update --set-metadata` stores a list.
func decodePaths(raw []byte) (paths []string, ok bool) {
	var one string
	if json.Unmarshal(raw, &one) == nil {
		if !strings.HasPrefix(strings.TrimSpace(one), "[") {
			return []string{one}, strings.TrimSpace(one) != ""
		}
		raw = []byte(one)
	}
	if json.Unmarshal(raw, &paths) != nil {
		return nil, false
	}
	return paths, !slices.ContainsFunc(paths, func(p string) bool { return strings.TrimSpace(p) == "" })
}
