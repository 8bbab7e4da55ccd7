package launcher

import (
	"fmt"
	"strings"
	"testing"

	"agentflow/internal/base/redact"
	"agentflow/internal/task"
	"agentflow/launcher/internal/workdir"
)

func TestEvidenceWithholdsAFileNamedAfterASecret(t *testing.T) {
	const secret = "made-up-key-0123456789"
	changes := workdir.Changes{Digests: []File{{Path: "out/" + secret, Digest: "sha256:1"}}}
	var secrets redact.Filter
	for _, stored := range []bool{true, false} {
		if files := workLeft("t-1", task.Work{}, changes, secrets).Files; len(files) != 1 || strings.Contains(fmt.Sprint(files), secret) != stored {
			t.Errorf("got %v", files)
		}
		secrets = secrets.With("a key", secret)
	}
}
