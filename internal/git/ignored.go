package git

import (
	"context"
	"strings"
)

// IgnoredIn lists the ignored files beneath the folder dir of the checkout. An ignored folder
// stands for all that it holds. All paths start at the checkout's top.
func (r *Repo) IgnoredIn(ctx context.Context, dir string) ([]string, error) {
	g, err := r.Runner(ctx)
	if err != nil {
		return nil, err
	}
	names, err := g.List(ctx, nil, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory",
		"--", ":(top,literal)"+strings.TrimPrefix(dir+"/", "./"))
	for i, name := range names {
		names[i] = strings.TrimSuffix(name, "/")
	}
	return names, err
}
