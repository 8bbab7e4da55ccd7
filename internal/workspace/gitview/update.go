package gitview

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/git"
)

// An update makes a new snapshot of one checkout, and brings the history up to date for it.
type update struct {
	cache cache
	src   Source
	// dir is the snapshot's folder.
	dir      string
	git      git.Runner
	settings []git.Setting
	inputs   inputs
	// present holds every object of a partial clone. It is nil for any other repository.
	present set
	// treeless holds the commits whose trees a partial clone lacks.
	treeless set
}

// update replaces the checkout's snapshot. Its record is written last, so half a snapshot is never used.
func (c cache) update(ctx context.Context, src Source) (s snapshot, err error) {
	u := &update{cache: c, src: src, dir: c.snapshotDir(src)}
	s = snapshot{Version: format, GitDir: src.Repo.GitDir, Key: snapshotKey(src), Files: map[string]int64{}}
	if err := u.begin(ctx); err != nil {
		return s, err
	}
	r, err := readRefs(ctx, u.git, src.Repo, src.Commits)
	if err != nil {
		return s, err
	}
	if src.Detached != "" {
		r.head, r.pending = ref{commit: src.Detached}, nil
	}
	h, err := c.loadHistory()
	if err != nil {
		return s, err
	}
	advanced, err := u.follow(ctx, &h, &r)
	if err != nil {
		return s, err
	}
	s.watchIndex(src)
	x, err := u.copyIndex(ctx)
	if err != nil {
		return s, err
	}
	filtered, err := u.filteredFiles(ctx, x)
	if err == nil {
		err = u.correctStamps(ctx, &x, filtered)
	}
	if err != nil {
		return s, err
	}
	var lacks func(id string) bool
	if s.Packs, lacks, err = u.pack(ctx, h, advanced, r, x); err != nil {
		return s, err
	}
	frozen, err := u.freeze(ctx, x, lacks)
	if err != nil {
		return s, err
	}
	sparse, err := u.sparsePatterns(ctx, r, x, frozen)
	if err != nil {
		return s, err
	}
	settings := u.settings
	if src.Defaults {
		settings = withDefaultCheckout(settings)
	}
	config, wholeConfig := configFile(settings, src.bare())
	if len(filtered) > 0 {
		// The stamps in the index now matter too, so any new index needs a new snapshot.
		config, s.Staged = config+stampSettings, ""
	}
	s.Since, s.Blanks = h.Since, fsutil.Exists(c.blanks())
	s.Harmless = wholeConfig && !s.Blanks && s.Since == 0
	if x.file != "" {
		s.Files["index"] = stampOf(x.file).Size
	}
	for name, text := range u.textFiles(r, h, config, sparse) {
		file := filepath.Join(u.dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o700), os.WriteFile(file, []byte(text), 0o600)); err != nil {
			return s, err
		}
		s.Files[name] = int64(len(text))
	}
	s.Inputs = u.inputs
	return s, snapshotFile(u.dir).Create(s)
}

// begin empties the snapshot's folder, and reads the repository's settings.
func (u *update) begin(ctx context.Context) (err error) {
	repo := u.src.Repo
	if err := errors.Join(fsutil.RemoveAll(u.dir), os.MkdirAll(filepath.Join(u.dir, "pack"), 0o700)); err != nil {
		return err
	}
	if u.src.Untrusted {
		if err := checkSelfContained(repo); err != nil {
			return err
		}
	}
	u.inputs.watch(slices.Concat(refFiles(repo), usualConfigFiles(repo))...)
	if u.git, err = repo.Runner(ctx); err != nil {
		return err
	}
	// A view has no grafts, so it needs the true parents.
	u.git = u.git.With("GIT_GRAFT_FILE=" + filepath.Join(u.dir, "no-grafts"))
	if u.settings, err = u.git.Settings(ctx); err != nil {
		return err
	}
	u.inputs.watch(otherConfigFiles(repo, u.settings)...)
	if !u.git.Partial() {
		return nil
	}
	u.inputs.watch(filepath.Join(repo.CommonDir, "objects/pack"))
	ids, err := u.git.Lines(ctx, nil, "cat-file", "--batch-all-objects", "--unordered", "--buffer", "--batch-check=%(objectname)")
	u.present = set(git.SetOf(ids))
	return err
}

// checkSelfContained refuses a repository that borrows objects. It could give another repository's
// hidden content a harmless name.
func checkSelfContained(repo *git.Repo) error {
	objects := filepath.Join(repo.CommonDir, "objects")
	return filepath.WalkDir(objects, func(name string, d fs.DirEntry, err error) error {
		if err == nil && (d.Type() == fs.ModeSymlink || strings.EqualFold(d.Name(), "alternates")) {
			return fmt.Errorf("it borrows another repository's objects through %s", name)
		}
		return err
	})
}

// has reports whether the repository has an object that one of its commits names.
func (u *update) has(id string) bool { return u.present == nil || u.present[id] }

// follow brings the history's layers in line with the refs, and reports whether they had moved.
// For a very large history it drops the old refs.
func (u *update) follow(ctx context.Context, h *history, r *refs) (moved bool, err error) {
	if len(h.Layers) == 0 && len(r.tips()) > 0 {
		if h.Since, err = u.startOfLargeHistory(ctx, r.tips()); err != nil {
			return false, err
		}
	}
	shallow := readIDs(filepath.Join(u.src.Repo.CommonDir, "shallow"))
	if h.Since != 0 {
		oldest, err := u.cutHistory(ctx, r, h.Since)
		if err != nil {
			return false, err
		}
		shallow = distinct(append(shallow, oldest...))
		file := filepath.Join(u.dir, "shallow")
		if err := os.WriteFile(file, []byte(lines(shallow)), 0o600); err != nil {
			return false, err
		}
		u.git = u.git.With("GIT_SHALLOW_FILE=" + file)
	}
	treeless, err := u.findTreeless(ctx, *r)
	if err != nil {
		return false, err
	}
	if !slices.Equal(shallow, h.Shallow) || treeless != h.Treeless {
		h.Shallow, h.Treeless, h.Layers, h.Tips = shallow, treeless, nil, ""
	}
	tips := r.tips()
	if digest(tips) == h.Tips {
		return false, nil
	}
	h.Tips = digest(tips)
	return true, u.advance(ctx, h, tips)
}

func lines(list []string) string {
	if len(list) == 0 {
		return ""
	}
	return strings.Join(list, "\n") + "\n"
}

// pack decides which content is secret, and packs all the rest. It returns the view's packs, and a
// test for the content that they lack.
func (u *update) pack(ctx context.Context, h history, advanced bool, r refs, x index) (packs []string, lacks func(id string) bool, err error) {
	staged, err := u.judge(ctx, x.staged(h.Layers))
	if err != nil {
		return nil, nil, err
	}
	all, like := []verdicts{staged}, cmp.Or(append(r.tips(), "")...)
	if len(x.files) > 0 {
		like = x.files[0].ID
	}
	for _, l := range h.Layers {
		all = append(all, l.verdicts)
	}
	secret := u.secretContent(all, like)
	u.addFormerNames(secret, all, x)
	repacked, err := u.packLayers(ctx, h.Layers, secret)
	if err != nil {
		return nil, nil, err
	}
	if advanced || repacked {
		if err := u.cache.saveHistory(h); err != nil {
			return nil, nil, err
		}
	}
	for _, l := range h.Layers {
		packs = append(packs, filepath.Join("pack", l.Pack))
	}

	// The layers serve every checkout. This one needs its staged files too, and what is secret only for others.
	rest, blank, unpacked := set{}, slices.Concat(staged.Secret, staged.outside), slices.Collect(staged.shownIDs)
	rest.add(u.readableCopies(x, all, secret)...)
	for _, l := range h.Layers {
		unpacked = append(unpacked, l.Omitted...)
	}
	for _, id := range unpacked {
		if secret[id] {
			blank = append(blank, id)
		} else if u.has(id) {
			rest.add(id)
		}
	}
	for _, v := range x.files {
		if !u.has(v.ID) {
			blank = append(blank, v.ID) // Git commits no index that names a missing object.
		}
	}
	lacks = func(id string) bool { return secret[id] && !rest[id] || !u.has(id) }
	if err := u.cache.addBlanks(blank); err != nil {
		return nil, nil, err
	}
	own, err := u.packRest(ctx, rest, r, secret)
	return append(packs, own...), lacks, err
}

// packRest packs the given files, the tags and the notes into the snapshot's folder, if there are any.
func (u *update) packRest(ctx context.Context, rest set, r refs, secret set) ([]string, error) {
	rest.add(r.tagObjects()...)
	if r.notes != "" {
		ids, err := u.git.Lines(ctx, nil, "rev-list", "--objects", "--no-object-names", "--missing=allow-any", r.notes)
		if err != nil {
			return nil, err
		}
		rest.add(slices.DeleteFunc(ids, func(id string) bool { return secret[id] })...)
	}
	if len(rest) == 0 {
		return nil, nil
	}
	name, err := u.git.Objects().Pack(ctx, u.src.Repo, filepath.Join(u.dir, "pack"), slices.Collect(maps.Keys(rest)))
	dir, _ := fsutil.Rel(u.cache.dir, u.dir)
	return []string{filepath.Join(dir, "pack", name)}, err
}

// textFiles returns the Git folder's files other than the index, by name.
func (u *update) textFiles(r refs, h history, config, sparse string) map[string]string {
	files := r.files()
	if u.src.Detached == "" {
		maps.Copy(files, readPendingTexts(u.src.Repo))
	}
	files["config"] = config
	if sparse != "" {
		files["config"], files["info/sparse-checkout"] = config+sparseSettings, sparse
	}
	files["shallow"] = lines(h.Shallow)
	if !u.src.Defaults {
		files["info/attributes"] = u.userRules("core.attributesfile", "attributes", "attributes")
	}
	files["info/exclude"] = u.userRules("core.excludesfile", "ignore", "exclude") +
		excludeRules(u.src.Prefix, slices.Concat(u.src.Hidden, u.src.Frozen))
	maps.DeleteFunc(files, func(_, text string) bool { return text == "" })
	return files
}
