package facts

import (
	"fmt"
	"slices"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/settings"
	"agentflow/internal/base/signing"
	"agentflow/internal/job"
	"agentflow/internal/oci/image"
	"agentflow/internal/oci/imageref"
	"agentflow/internal/oci/ociruntime"
	"agentflow/policies"
	"agentflow/sandbox"
)

// A backend is the kind of sandbox, with the OCI runtime and the image if it uses them.
type backend struct {
	kind    sandbox.Backend
	runtime string
	// image is nil if the worker runs on the host's system folders.
	image *job.Image
}

// findBackend finds the manifest's image and the OCI runtime. An error must stop the
// launch, because neither the host nor another runtime may stand in for what was asked for.
func findBackend(s Settings, flags Flags) (b backend, err error) {
	b.kind = flags.Backend
	if s.Manifest.Image != "" {
		b.kind = sandbox.OCI
		if b.image, err = findImage(s, flags); err != nil {
			return b, err
		}
	}
	b.runtime, err = ociruntime.For(b.kind, flags.Runtime, s.Project.Workspace)
	return b, err
}

// backendInCI checks what the manifest says about its image, and looks for nothing on the host.
func backendInCI(s Settings) (backend, error) {
	if s.Manifest.Image == "" {
		return backend{}, nil
	}
	if _, err := imageref.Pinned(s.Manifest.Image); err != nil {
		return backend{}, err
	}
	return backend{kind: sandbox.OCI}, checkImageToolchains(s).Err()
}

// findImage looks for the manifest's image in the cache. It never asks a registry.
func findImage(s Settings, flags Flags) (*job.Image, error) {
	ref, err := imageref.Pinned(s.Manifest.Image)
	if err != nil {
		return nil, err
	}
	conflicts := slices.Concat(checkImageBackend(s, flags, sandbox.Native()), checkImageToolchains(s))
	if len(conflicts) > 0 {
		return nil, conflicts
	}
	operator, err := settings.Load(s.Project.Config)
	if err != nil {
		return nil, err
	}
	byOperator, err := signatureDemand(s.Show(operator.File), operator.ImageKeys)
	if err != nil {
		return nil, err
	}
	byPolicy, err := signatureDemand(s.Show(s.Policy.File), s.Policy.ImageKeys)
	if err != nil {
		return nil, err
	}
	want := image.Want{Ref: ref, Workspace: s.Project.Workspace, Demands: []image.Demand{byOperator, byPolicy}}
	cached, err := image.In(s.Project.State).Find(want)
	return &job.Image{Want: want, Cached: cached}, err
}

// signatureDemand parses the keys that file lists. An image must be signed with one of them.
func signatureDemand(file string, keys []string) (image.Demand, error) {
	d := image.Demand{By: file}
	for _, text := range keys {
		key, err := signing.ParseKey(text)
		if err != nil {
			return d, err
		}
		d.Keys = append(d.Keys, key)
	}
	return d, nil
}

// checkImageBackend refuses an image where the oci back end cannot be used. native is this system's back end.
func checkImageBackend(s Settings, flags Flags, native sandbox.Backend) finding.List {
	at := s.Origin("image", -1)
	switch {
	case native != sandbox.Linux:
		return finding.List{at.Finding(finding.BackendUnavailable, "an image needs the oci back end, which runs only on Linux",
			"launch on Linux or in a Linux virtual machine, or name a manifest without an image with -f")}
	case flags.BackendNamed && flags.Backend != sandbox.OCI:
		return finding.List{at.Finding(finding.ImageConflict,
			fmt.Sprintf("an image needs the oci back end, and --backend asks for %s", flags.Backend), "leave out --backend")}
	}
	return nil
}

// checkImageToolchains refuses toolchain presets in a manifest that has an image.
func checkImageToolchains(s Settings) finding.List {
	if len(s.Manifest.Toolchains) == 0 {
		return nil
	}
	return finding.List{s.Origin("toolchains", -1).Finding(finding.ImageConflict,
		"a preset shows this machine's installation, and an image takes the place of that",
		"leave out toolchains and packages; put the tools in the image, and list their output under scratch and their registries under network")}
}

// imageRequests returns the consent that an image needs. Consent is for one digest and not for a
// repository, because the image's libraries run inside the agent's CLI and the asset gate never sees them.
func imageRequests(i *job.Image) []policies.Request {
	if i == nil {
		return nil
	}
	return []policies.Request{{Kind: "image", Value: i.Ref.Exact()}}
}

// Images returns the image of each stage that has one. It fails unless the operator has consented to all of them.
func Images(project job.Project, flags Flags) (wants []image.Want, err error) {
	if project.Manifest == "" {
		return nil, nothingToRun("")
	}
	var refused finding.List
	for _, s := range LoadStages(project, flags.Backend) {
		if s.Err != nil {
			refused = append(refused, s.findings(s.Err)...)
			continue
		}
		switch b, err := findBackend(s, flags); {
		case err != nil:
			refused = append(refused, s.findings(err)...)
		case b.image != nil:
			refused = append(refused, askConsent(project, imageRequests(b.image)).check(s.ManifestName)...)
			wants = append(wants, b.image.Want)
		}
	}
	if len(refused) > 0 {
		return nil, finding.List(Distinct(refused))
	}
	return wants, nil
}
