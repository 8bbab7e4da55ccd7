package preflight

import (
	"context"
	"fmt"
	"slices"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/program"
	"agentflow/internal/base/settings"
	"agentflow/internal/base/signing"
	"agentflow/internal/job"
	"agentflow/internal/oci/image"
	"agentflow/internal/oci/imageref"
	"agentflow/policies"
	"agentflow/sandbox"
)

// gatherImage looks in the cache, and never asks a registry. It reports false
// if the image cannot be used, since the host must not stand in for it.
func (f *facts) gatherImage(j *job.Job) bool {
	if f.manifest.Image == "" {
		return true
	}
	ref, err := imageref.Pinned(f.manifest.Image)
	if f.fail(err) || f.fail(f.imageConflicts(sandbox.Native()).Err()) {
		return false
	}
	j.Backend = sandbox.OCI
	if f.ci {
		return true
	}
	own, err := settings.Load(j.Config)
	if f.fail(err) {
		return false
	}
	j.Image = &job.Image{Want: image.Want{Ref: ref, Workspace: j.Workspace, Demands: []image.Demand{
		f.demand(own.File, own.ImageKeys), f.demand(f.policy.File, f.policy.ImageKeys),
	}}}
	j.Image.Cached, err = image.In(j.State).Find(j.Image.Want)
	return !f.fail(err)
}

func (f *facts) demand(file string, keys []string) image.Demand {
	d := image.Demand{By: f.show(file)}
	for _, text := range keys {
		if key, err := signing.ParseKey(text); !f.fail(err) {
			d.Keys = append(d.Keys, key)
		}
	}
	return d
}

func (f *facts) imageConflicts(native sandbox.Backend) (out finding.List) {
	at := f.origin("image", -1)
	switch {
	case f.ci:
	case native != sandbox.Linux:
		out = append(out, at.finding(finding.BackendUnavailable, "an image needs the oci back end, which runs only on Linux",
			"launch on Linux or in a Linux virtual machine, or name a manifest without an image with -f"))
	case f.backendNamed && f.request.Backend != sandbox.OCI:
		out = append(out, at.finding(finding.ImageConflict, fmt.Sprintf("an image needs the oci back end, and --backend asks for %s", f.request.Backend),
			"leave out --backend"))
	}
	if len(f.manifest.Toolchains) > 0 {
		out = append(out, f.origin("toolchains", -1).finding(finding.ImageConflict, "a preset shows this machine's installation, and an image takes the place of that",
			"leave out toolchains and packages; put the tools in the image, and list their output under scratch and their registries under network"))
	}
	return out
}

// applyImage follows the gathering of programs and environments.
func applyImage(j *job.Job) {
	if j.Image == nil {
		return
	}
	if len(j.Checks) > 0 {
		j.Programs = append(j.Programs, "/bin/sh")
	}
	if cached := j.Image.Cached; cached != nil {
		path := []string{"PATH=" + program.PathIn(cached.Env)}
		j.WorkerEnv, j.CheckEnv = job.Overlay(cached.Env, j.WorkerEnv, path), job.Overlay(cached.Env, j.CheckEnv, path)
	}
}

// imageRequests asks by digest and not by repository: an image's loader and
// libraries run inside the agent's CLI, and the asset gate never sees them.
func imageRequests(j *job.Job) []policies.Request {
	if j.Image == nil {
		return nil
	}
	return []policies.Request{{Kind: "image", Value: j.Image.Ref.Exact()}}
}

// withoutImage returns the job as it would be on the host's system folders. No
// project's image may fill the cache of a CLI, which all projects share.
func (f *facts) withoutImage() *job.Job {
	if f.job.Image == nil {
		return f.job
	}
	onHost, j := *f, *f.job
	j.Image, j.Outside, j.Programs, onHost.reads = nil, nil, j.Command, nil
	onHost.gatherEnv(&j)
	onHost.gatherOutside(&j)
	return &j
}

// Images returns the container image of each stage that has one. It fails if the
// operator has not consented to every one of them.
func (p *Project) Images(ctx context.Context) (wants []image.Want, err error) {
	if p.project.Manifest == "" {
		return nil, checkCommand(&facts{job: &job.Job{}})
	}
	var refused finding.List
	for _, f := range p.gatherStages(ctx) {
		switch {
		case f.job == nil:
			refused = append(refused, f.failures...)
		case f.job.Image != nil:
			f.ungranted = slices.DeleteFunc(f.ungranted, func(r policies.Request) bool { return r.Kind != "image" })
			refused, wants = append(refused, checkConsent(f)...), append(wants, f.job.Image.Want)
		}
	}
	if len(refused) > 0 {
		return nil, finding.List(distinct(refused))
	}
	return wants, nil
}

// compareImage treats any other image as wider, and so too the host in place of one.
func (c *comparison) compareImage() {
	exact := func(text string) string {
		ref, _ := imageref.Pinned(text) // The decoder has accepted it, or it is empty.
		return ref.Exact()
	}
	switch now, was := exact(c.manifest.Image), exact(c.was.Image); now {
	case was:
	case "":
		c.report(c.origin("image", -1), "runs on the host's programs in place of the image %s", was)
	default:
		c.report(c.origin("image", -1), "runs the programs of the image %s", now)
	}
	now, was := c.policy.ImageKeys, c.wasPolicy.ImageKeys
	switch at := c.inPolicy("image_keys", ""); {
	case len(was) == 0:
	case len(now) == 0:
		c.report(at, "accepts an image that is not signed")
	case slices.ContainsFunc(now, func(key string) bool { return !slices.Contains(was, key) }):
		c.report(at, "accepts an image signed with another key")
	}
}
