package assets

import (
	"strings"
	"testing"

	"agentflow/assets/internal/lockfile"
)

func TestAReceiptKeyApprovesNoAsset(t *testing.T) {
	m := approved(t)
	m.asBase().want(Approved, "")
	text := m.lock()
	keys := strings.Index(text, "\nkeys:")
	m.write(files{lockfile.Name: text[:keys] + strings.NewReplacer("keys:", "receipt_keys:", "reviewer:", "name:").Replace(text[keys:])})
	m.asBase().want(Unreviewed, "signature-invalid")
}
