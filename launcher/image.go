package launcher

import (
	"context"
	"strings"

	"agentflow/internal/oci/image"
)

// An Image is the container image that a run used.
type Image struct {
	// Reference is the repository and the digest that the manifest pins.
	Reference string `json:"reference"`
	// SignedBy holds the ids of the keys that were asked for, and had signed it.
	SignedBy []string `json:"signed_by"`
	// Pending is set in a dry run if a launch would first pull and verify it.
	Pending bool `json:"pending,omitempty"`
}

func (i *Image) String() string {
	if i == nil {
		return ""
	}
	text := strings.Join(append([]string{i.Reference}, i.SignedBy...), ", signed by ")
	if i.Pending {
		text += " (a launch would first pull and verify it)"
	}
	return text
}

func (l *launch) image() *Image {
	switch i := l.job.Image; {
	case i == nil:
		return nil
	case i.Cached == nil:
		return &Image{Reference: i.Ref.Exact(), SignedBy: []string{}, Pending: true}
	default:
		return &Image{Reference: i.Ref.Exact(), SignedBy: i.Cached.SignedBy}
	}
}

// pullImage comes after preflight, so that a refused launch contacts no registry.
func (l *launch) pullImage(ctx context.Context) error {
	l.say("pulling " + l.job.Image.Ref.String())
	meter := l.Meter
	if meter == nil {
		meter = func(string) {}
	}
	pulled, err := image.In(l.job.State).Pull(ctx, l.job.Image.Want, meter)
	meter("")
	if err == nil {
		l.say(pulled.Ready())
	}
	return err
}

// holdImage keeps the image in the cache until release is called.
func (l *launch) holdImage(ctx context.Context) (release func(), err error) {
	if l.job.Image == nil {
		return func() {}, nil
	}
	lock, err := image.In(l.job.State).Hold(ctx, l.job.Image.Ref)
	if err != nil {
		return nil, err
	}
	l.result.Image = l.image()
	return func() { _ = lock.Close() }, nil
}
