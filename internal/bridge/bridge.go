// Package bridge gives our own packages what preflight keeps out of its public
// API. preflight imports this package, so it sets the functions when it is
// initialised, and its own types cannot be named here.
package bridge

import (
	"context"

	"agentflow/internal/can"
	"agentflow/internal/oci/image"
)

// A Project is a *preflight.Project.
type Project interface{ Workspace() string }

var (
	// Can answers a question about a project's worker, in this stage if there is
	// one. A role other than "writer" replaces the manifest's.
	Can func(ctx context.Context, p Project, stage, role string, q can.Question) (*can.Answer, error)
	// Images returns the images of a project's stages, if the operator has consented to them.
	Images func(context.Context, Project) ([]image.Want, error)
)
