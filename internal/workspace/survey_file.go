package workspace

import (
	"os"
	"path"
	"sync"

	"golang.org/x/sys/unix"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/workspace/hiding"
)

// An Inspector judges single entries as a survey would, without walking the whole folder. It does
// not look for other names of an entry. It is safe for concurrent use.
type Inspector struct {
	mutex    sync.Mutex
	surveyor *surveyor
	// folders holds what was learnt from each folder so far. A hidden folder has nil.
	folders map[string]*folderScan
}

// Inspector returns an Inspector for the folder root. It reads nothing until it is asked.
func (r Rules) Inspector(root string) *Inspector {
	s, _ := newSurveyor(root, r)
	s.clean = openCleanFiles("", root)
	return &Inspector{surveyor: s, folders: map[string]*folderScan{}}
}

// Verdict judges the entry at rel as it is now. Everything in a hidden folder is hidden. A missing
// entry is judged as an empty file.
func (in *Inspector) Verdict(rel string) hiding.Verdict {
	in.mutex.Lock()
	defer in.mutex.Unlock()
	_, verdict := in.judge(rel)
	return verdict
}

func (in *Inspector) judge(rel string) (folder, hiding.Verdict) {
	if rel == "." {
		return folder{rel: ".", checkout: checkoutAbove(in.surveyor.Root)}, hiding.Shown
	}
	parent := in.folder(path.Dir(rel))
	if parent == nil {
		return folder{}, hiding.Hidden
	}
	d, scan := dirent{rel: rel, name: path.Base(rel)}, *parent // The copy takes what a survey would collect.
	if info, err := os.Lstat(in.surveyor.abs(rel)); err == nil {
		d.kind = info.Mode().Type()
	}
	return scan.below(d), in.surveyor.verdict(&scan, unix.AT_FDCWD, d, fsutil.Fold(d.name))
}

func (in *Inspector) folder(rel string) *folderScan {
	scan, known := in.folders[rel]
	if known {
		return scan
	}
	if f, verdict := in.judge(rel); verdict == hiding.Shown {
		scan = &folderScan{folder: f}
		listing, _ := list(in.surveyor.Root, rel) // Without a listing, the folder's files count as the project's own.
		in.surveyor.learn(scan, listing)
	}
	in.folders[rel] = scan
	return scan
}

// IsRepository reports whether git would take the folder dir for a repository's own folder.
func IsRepository(dir string) bool {
	listing, _ := list(dir, ".") // What cannot be listed is no repository to git either.
	return isBareRepository(listing)
}
