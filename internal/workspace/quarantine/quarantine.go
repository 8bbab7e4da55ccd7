// Package quarantine keeps inert copies of what failed a check, with the reason,
// and the list of content that is barred until a person has looked at it.
package quarantine

import (
	"bufio"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"agentflow/internal/base/filetree"
	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/state"
)

const (
	recordVersion = 1
	recordName    = "record.json"
	contentName   = "content.tar"
	// originalPrefix starts the name of a source that was moved into its record's folder.
	originalPrefix = "original-"
)

// A Reason says why something was quarantined.
type Reason struct {
	// Code and Problem are those of the finding.
	Code    string `json:"code"`
	Problem string `json:"problem"`
	// Path is where the quarantined file or folder was, in Workspace.
	Workspace string          `json:"workspace"`
	Path      string          `json:"path"`
	Run       string          `json:"run,omitempty"`
	Want      filetree.Digest `json:"want,omitempty"`
	Got       filetree.Digest `json:"got,omitempty"`
	// Removing says that the caller will remove the source if Keep succeeds. If so, and the copy is
	// incomplete, Keep moves the source itself into the record's folder. In every other case Keep
	// leaves the source alone.
	Removing bool `json:"-"`
}

// A Record describes one copy.
type Record struct {
	Version int       `json:"version"`
	Time    time.Time `json:"time"`
	Reason
	ContentSHA256 string `json:"content_sha256"`
	// Complete is false if Notes say that anything was left out.
	Complete bool     `json:"complete"`
	Notes    []string `json:"notes,omitempty"`
}

func recordFile(dir string) state.File[Record] {
	return state.File[Record]{Path: filepath.Join(dir, recordName), Version: recordVersion, Format: state.Indented}
}

// A Folder is where the copies and the bars are kept.
type Folder string

// In returns the quarantine under the operator's state folder.
func In(stateDir string) Folder { return Folder(filepath.Join(stateDir, state.QuarantineDir)) }

// Keep archives the file, link or tree at source as evidence, and returns the folder that holds its
// content.tar and record.json. It follows no link. Anything that cannot be read or does not fit is
// noted in the record, and is not an error.
//
// Calls with the same bytes, code, workspace, path and digests share one record, which keeps the
// time and run of the first call. A source that is removed gets a record for each run, so that
// PutBack finds the version that one run took.
func (q Folder) Keep(source string, why Reason) (recordDir string, err error) {
	recordDir, whole, err := keep(string(q), source, why)
	if err != nil {
		return "", q.unwritable(err)
	}
	if why.Removing && !whole && fsutil.Exists(source) {
		err = fsutil.Move(source, filepath.Join(recordDir, originalPrefix+rand.Text()[:8]))
	}
	return recordDir, err
}

func (q Folder) unwritable(err error) error {
	return finding.Unwritable(finding.QuarantineUnwritable, "cannot write to quarantine", string(q), err)
}

// keep stores the record. whole reports whether its archive holds all of the source as it is now.
func keep(quarantineDir, source string, why Reason) (recordDir string, whole bool, err error) {
	if err := os.MkdirAll(quarantineDir, 0o700); err != nil {
		return "", false, err
	}
	lock, err := fsutil.LockFolder(quarantineDir)
	if err != nil {
		return "", false, err
	}
	defer lock.Close()
	// The lock makes a fixed name safe, and reusing the name cleans up after a crash.
	work := filepath.Join(quarantineDir, ".incoming")
	if err := errors.Join(os.RemoveAll(work), os.Mkdir(work, 0o700)); err != nil {
		return "", false, err
	}
	defer os.RemoveAll(work)
	record, read, err := writeRecord(work, source, why)
	if err != nil {
		return "", false, err
	}
	identity := fmt.Appendf(nil, "%q %q %q %q %q %q %q", why.Code, why.Workspace, why.Path, why.Want, why.Got, record.ContentSHA256, record.Notes)
	if why.Removing {
		identity = append(identity, why.Run...)
	}
	sum := sha256.Sum256(identity)
	recordDir = filepath.Join(quarantineDir, fmt.Sprintf("%x", sum[:12]))
	err = moveIntoPlace(work, recordDir)
	return recordDir, record.Complete && read.unchanged(), err
}

// moveIntoPlace renames the folder work to recordDir.
func moveIntoPlace(work, recordDir string) error {
	if err := os.Rename(work, recordDir); !errors.Is(err, fs.ErrExist) {
		return err
	}
	// An equal record exists. The caller may now delete the source, so repair that record from the
	// new copy instead of trusting it.
	if _, err := os.Lstat(filepath.Join(recordDir, recordName)); err != nil {
		if err := os.Rename(filepath.Join(work, recordName), filepath.Join(recordDir, recordName)); err != nil {
			return err
		}
	}
	return os.Rename(filepath.Join(work, contentName), filepath.Join(recordDir, contentName))
}

func writeRecord(dir, source string, why Reason) (record Record, read stamps, err error) {
	record = Record{Version: recordVersion, Time: time.Now().UTC().Truncate(time.Second), Reason: why}
	h := sha256.New()
	err = writePrivate(filepath.Join(dir, contentName), func(w io.Writer) (err error) {
		record.Notes, read, err = archive(io.MultiWriter(w, h), source)
		return err
	})
	if err != nil {
		return record, nil, err
	}
	record.ContentSHA256, record.Complete = fmt.Sprintf("%x", h.Sum(nil)), len(record.Notes) == 0
	return record, read, recordFile(dir).Save(record)
}

func writePrivate(path string, write func(io.Writer) error) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	w := bufio.NewWriter(f)
	return errors.Join(write(w), w.Flush(), f.Sync(), f.Close())
}
