package sources

import (
	"cmp"
	"encoding/json"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

func listVSCode(l *lister, root string) {
	l.folders(root+"/workspaceStorage", func(dir, _ string) { listChats(l, dir+"/chatSessions") })
	listChats(l, root+"/globalStorage/emptyWindowChatSessions")
}

func listChats(l *lister, dir string) {
	if !l.hasFolder(dir) {
		return
	}
	entries := l.entries(dir)
	for _, e := range entries {
		ext := filepath.Ext(e.Name())
		// VS Code leaves the old file behind when it moves a chat to the log format.
		_, replaced := slices.BinarySearchFunc(entries, e.Name()+"l", func(e fs.DirEntry, name string) int { return strings.Compare(e.Name(), name) })
		if ext == ".jsonl" || ext == ".json" && !replaced {
			l.add(dir+"/"+e.Name(), uuid(strings.TrimSuffix(e.Name(), ext)))
		}
	}
}

// Superseded reports whether f is a VS Code chat in the old .json format for which a .jsonl file
// now exists.
func (f File) Superseded() bool {
	if f.Provider != VSCode {
		return false
	}
	_, err := os.Lstat(f.Path + "l")
	return err == nil
}

func readVSCode(s *Session, d *decoder) {
	var (
		c chat
		e chatEdit
	)
	parse := func() { e.parse(d) }
	d.whole = filepath.Ext(s.Path) == ".json"
	if d.whole {
		parse = func() { e.value.parse(d) } // The file is one snapshot.
	}
	d.records(parse, func() {
		if !c.apply(e) {
			s.mark(UnknownRecord)
		}
	})
	s.State, s.Workspace = c.state(), vscodeWorkspace(filepath.Dir(filepath.Dir(s.Path)))
}

// vscodeWorkspace returns the folder or the .code-workspace file that a storage folder belongs to.
func vscodeWorkspace(storage string) string {
	file, _, err := openSource(storage + "/workspace.json")
	if err != nil {
		return ""
	}
	defer file.Close()
	var names struct{ Folder, Workspace string }
	_ = json.NewDecoder(io.LimitReader(file, maxText)).Decode(&names) // After an error the workspace is unknown.
	switch uri := cmp.Or(names.Folder, names.Workspace); {
	case strings.HasPrefix(uri, "file:///"):
		if path, err := url.PathUnescape(strings.TrimPrefix(uri, "file://")); err == nil {
			return filepath.Clean(path)
		}
	case strings.HasPrefix(uri, "vscode-"):
		return uri
	}
	return ""
}

func openInVSCode(workspace string) []string {
	switch {
	case workspace == "":
		return nil
	case filepath.IsAbs(workspace):
		return []string{"code", workspace}
	case strings.HasSuffix(workspace, ".code-workspace"):
		return []string{"code", "--file-uri", workspace}
	}
	return []string{"code", "--folder-uri", workspace}
}
