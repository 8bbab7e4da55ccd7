package workdir

import "context"

// addGitView gives a sandbox its own Git folders.
func (c *common) addGitView(context.Context, Purpose, *Extras) error { return nil }
