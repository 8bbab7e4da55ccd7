package facts

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"agentflow/internal/agent/catalog"
	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/job"
	"agentflow/internal/workspace"
	"agentflow/preflight/internal/paths"
)

// maxInstructions limits the size of AGENTS.md, which goes into every model request.
const maxInstructions = 256 << 10

// readInstructions returns the text of AGENTS.md and of the agent's own file, such as CLAUDE.md.
// If the project has neither, it reads another agent's file. The text is sent to the model,
// so a link to a file that the worker may not read is refused.
func readInstructions(agentName string, survey *workspace.Survey) (string, error) {
	var texts []string
	var problems finding.List
	own := catalog.Find(agentName).Instructions
	names := []string{catalog.SharedInstructions, own}
	for _, other := range catalog.Runnable() {
		names = append(names, catalog.Find(other).Instructions)
	}
	for _, name := range slices.DeleteFunc(Distinct(names), func(name string) bool { return name == "" }) {
		r := paths.Resolve(survey.Root, name)
		missing := r.Err == nil && r.Info == nil
		if missing || len(texts) > 0 && name != own || job.Under(survey.Hidden, name) != "" {
			continue
		}
		text, err := "", errors.New("it leads to a file that a worker may not read")
		rel, inside := fsutil.Rel(survey.Root, r.Real)
		if inside && job.Under(survey.Hidden, rel) == "" && job.Under([]string{".git"}, rel) == "" {
			text, err = readInstructionFile(r.Real)
		}
		if err != nil {
			problems = append(problems, finding.Finding{
				Code: finding.InstructionsUnusable, Path: name, Problem: err.Error(),
				Next: "make it a text file of the project's own, or add it to hide",
			})
		}
		texts = append(texts, text)
	}
	return strings.Join(Distinct(texts), "\n\n"), problems.Err()
}

func readInstructionFile(name string) (string, error) {
	file, info, err := fsutil.OpenRegular(os.OpenFile, name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	if info.Size() > maxInstructions {
		return "", fmt.Errorf("it has %d bytes, and the limit is %d", info.Size(), maxInstructions)
	}
	decoder := unicode.BOMOverride(unicode.UTF8.NewDecoder())
	text, err := io.ReadAll(transform.NewReader(io.LimitReader(file, maxInstructions), decoder))
	return string(text), err
}
