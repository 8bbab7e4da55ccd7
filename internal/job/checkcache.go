package job

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/run/wait"
	"agentflow/internal/toolchain"
	"agentflow/internal/toolchain/warm"
	"agentflow/sandbox"
)

// A Warmer fills the caches that checks start from.
type Warmer struct {
	// Place is the copy of the workspace that the checks run in.
	Place *Place
	// replaced is the Replaced of the checks' spec.
	replaced map[string]string
	// Run runs a warm-up's script in a new sandbox. It returns an error unless the script ended by itself.
	Run func(spec sandbox.Spec, script string, env []string) error
	// Say is told when the caller has to wait, and when a cache could not be filled.
	Say func(text string)
}

// CheckCaches are the toolchains' caches of one sandbox for checks. What the checks write in them
// is thrown away, so that nothing reaches a later sandbox.
type CheckCaches struct {
	// Env holds the toolchains' variables.
	Env  []string
	held []*warm.Cache
}

// Close releases the caches, once their sandbox is closed. c may be nil.
func (c *CheckCaches) Close() (err error) {
	if c != nil {
		for _, cache := range c.held {
			err = errors.Join(err, cache.Close())
		}
	}
	return err
}

// Warm fills the caches that are missing, so that AddCheckCaches finds them ready.
func (j *Job) Warm(ctx context.Context, w Warmer) {
	for _, setup := range j.Toolchains {
		if packages, err := j.packages(setup, w.Place.Root); err == nil {
			if cache := j.openWarm(ctx, w, setup, packages); cache != nil {
				_ = cache.Close() // It only drops a lock.
			}
		}
	}
}

// AddCheckCaches gives the checks' spec the project's packages and, for each toolchain, a throwaway
// copy of a warm cache. If no cache can be filled, the checks start with an empty one.
func (j *Job) AddCheckCaches(ctx context.Context, spec *sandbox.Spec, w Warmer) (*CheckCaches, error) {
	c := &CheckCaches{}
	w.replaced = spec.Replaced
	for _, setup := range j.Toolchains {
		packages, err := j.packages(setup, w.Place.Root)
		dirs := toolchain.Dirs{Packages: packages}
		if err == nil {
			dirs.Cache, err = c.add(j, spec, setup, packages, j.openWarm(ctx, w, setup, packages))
		}
		if err != nil {
			return nil, errors.Join(err, c.Close())
		}
		j.showPackages(spec, setup, dirs)
		c.Env = append(c.Env, setup.CheckEnv(dirs)...)
	}
	redirects, err := j.redirectCheckout(spec)
	if err != nil {
		return nil, errors.Join(err, c.Close())
	}
	c.Env = append(c.Env, redirects...)
	return c, nil
}

// add shows a throwaway copy of a warm cache, which may be nil, and returns the copy's path inside.
func (c *CheckCaches) add(j *Job, spec *sandbox.Spec, setup toolchain.Setup, packages string, from *warm.Cache) (string, error) {
	if from != nil && j.Backend.Mounts() {
		c.held = append(c.held, from)
		return j.showCache(spec, setup, from, sandbox.Scratch)
	}
	if from != nil {
		defer from.Close()
	}
	own, err := j.warmStore(setup).Throwaway()
	if err != nil {
		return "", err
	}
	c.held = append(c.held, own)
	if from != nil {
		err = own.CopyOf(from)
	}
	if err == nil {
		err = setup.Prepare(toolchain.Dirs{Cache: own.Dir(), Packages: packages})
	}
	spec.Rules = append(spec.Rules, sandbox.Rule{Path: own.Dir(), Access: sandbox.Write})
	return own.Dir(), err
}

// showCache adds a cache to a spec, and returns its path inside. Where there are mounts, that path
// is always the same, since compilers remember where a dependency's sources were.
func (j *Job) showCache(spec *sandbox.Spec, setup toolchain.Setup, cache *warm.Cache, access sandbox.Access) (string, error) {
	rule := sandbox.Rule{Path: cache.Dir(), Access: access}
	if j.Backend.Mounts() {
		rule.Path, rule.Source = filepath.Join(j.caches(), "mounts", setup.Name), cache.Dir()
	}
	spec.Rules = append(spec.Rules, rule)
	return rule.Path, os.MkdirAll(rule.Path, 0o700)
}

func (j *Job) warmStore(setup toolchain.Setup) warm.Store {
	return warm.Store{Dir: filepath.Join(j.caches(), "warm", setup.Name), Today: time.Now()}
}

// openWarm returns a toolchain's warm cache, or nil if it needs none or none could be filled.
func (j *Job) openWarm(ctx context.Context, w Warmer, setup toolchain.Setup, packages string) *warm.Cache {
	warmup := setup.Warmup(toolchain.Tree{
		Dir: w.Place.Root, Replaced: w.replaced, Checks: j.Checks,
		SamePath: j.Backend.Mounts(), Reused: j.Backend.Mounts() && w.Place.Root == j.Workspace,
		Hidden: func(rel string) bool { return Under(w.Place.Hidden, rel) != "" },
	}, toolchain.Dirs{Packages: packages})
	if warmup.Script == "" {
		return nil
	}
	fill := func(cache *warm.Cache) (err error) {
		spec, dirs := j.warmupSpec(setup, warmup, cache), toolchain.Dirs{Cache: cache.Dir(), Packages: packages}
		if err := errors.Join(warmup.Write(cache.Project()), setup.Prepare(dirs)); err != nil {
			return err
		}
		j.showPackages(&spec, setup, dirs)
		if dirs.Cache, err = j.showCache(&spec, setup, cache, sandbox.Write); err != nil {
			return err
		}
		env := Overlay(setup.CheckEnv(dirs), j.CheckEnv, []string{"WARMUP_LOG=" + dirs.Cache + "/warm-up.log"})
		err = w.Run(spec, "exec >\"$WARMUP_LOG\" 2>&1\n"+warmup.Script, env)
		if _, late := errors.AsType[wait.Limit](err); late && warmup.Resumable {
			return nil // Otherwise every launch would wait for the deadline.
		}
		return err
	}
	cache, err := j.warmStore(setup).Open(ctx, warm.Request{
		Key: warmup.Key(string(j.Backend), j.imageRoot()), Shared: warmup.Shared, Fill: fill,
		Slow: func() { w.Say("filling the checks' " + setup.Name + " cache") },
	})
	if err != nil && ctx.Err() == nil {
		w.Say("the checks start with an empty " + setup.Name + " cache: " + err.Error())
	}
	return cache
}

// warmupSpec returns the sandbox of a warm-up. In place of the workspace it shows either the
// warm-up's copy, or only the toolchain's dependency folders, which no worker can write.
func (j *Job) warmupSpec(setup toolchain.Setup, warmup toolchain.Warmup, cache *warm.Cache) sandbox.Spec {
	rules := []sandbox.Rule{{Path: j.Workspace, Access: sandbox.Hidden}, {Path: cache.Project(), Access: sandbox.Write}}
	if warmup.Mounted != "" {
		rules[0].Access, rules[0].Source = sandbox.Read, filepath.Join(cache.Project(), warmup.Mounted)
	} else {
		for _, rule := range j.Checkout {
			if rel, inside := fsutil.Rel(j.Workspace, rule.Path); inside && fsutil.WithinAny(setup.Borrow, rel) {
				rules = append(rules, rule)
			}
		}
	}
	spec := j.spec(j.Place, ".", cache.Private(), rules)
	spec.Dir, spec.HostPorts = cache.Project(), j.HostPorts()
	return spec
}

// WarmupWatch is Watch for a warm-up, which does not see the workspace. It may be nil.
func (j *Job) WarmupWatch(since time.Time) *sandbox.Watch {
	w := j.Watch(since)
	w.Roots = slices.DeleteFunc(w.Roots, func(r sandbox.Root) bool { return r.Path == j.Place.Root })
	if len(w.Roots) == 0 {
		return nil
	}
	return w
}
