package sandbox

import (
	"fmt"
	"path/filepath"

	"agentflow/sandbox/internal/inside"
	"agentflow/sandbox/internal/wire"
)

// LinkInHome makes symbolic links in the private HOME. links maps each path from HOME to its target.
// A link grants nothing: its target needs a rule of its own.
func (b *Box) LinkInHome(links map[string]string) error {
	for rel, target := range links {
		reply, err := b.helper.ask(inside.Request{Link: &inside.Link{Path: wire.Raw(filepath.Join(b.home, rel)), Target: wire.Raw(target)}})
		if err != nil {
			return err
		}
		if problem := reply.Problems[0]; problem != nil {
			return fmt.Errorf("%s cannot be shown in the worker's HOME: %s", rel, problem.Text)
		}
	}
	return nil
}
