package manifest

import (
	"strings"
	"testing"

	"agentflow/internal/base/finding"
)

func TestAScriptMustParse(t *testing.T) {
	for _, field := range []string{`checks: ["true", "%s"]`, `command: "%s"`, `stages: {a: {checks: "%s"}}`, `wait: {success: {command: "%s"}}`} {
		parse := func(script string) error {
			_, err := Parse("agentflow.yaml", []byte("write: a\n"+strings.Replace(field, "%s", script, 1)))
			return err
		}
		if err := parse("make | tee log"); err != nil {
			t.Errorf("%s: %v", field, err)
		}
		if found := finding.From(parse("make |")); len(found) != 1 || found[0].Line != 2 || !strings.Contains(found[0].Problem, "must be followed by") {
			t.Errorf("%s: got %+v", field, found)
		}
	}
}
