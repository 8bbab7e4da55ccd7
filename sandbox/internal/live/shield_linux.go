package live

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"agentflow/sandbox/internal/mounts"
	"agentflow/sandbox/internal/shield"
)

// porchName is the folder of a shield in which an entry is mounted before it is shown.
const porchName = ".agentflow-update"

// updateShield makes one entry of the shield at dir match the user's folder.
func (k *Keeper) updateShield(dir string, c change) error {
	name := filepath.Base(c.path)
	point := filepath.Join(dir, name)
	host, hostErr := k.stat(c.path)
	if step, ok := k.steps[c.path]; ok && (step.Source != step.Target || step.Kind == mounts.Overlay) || name == porchName {
		if hostErr == nil && step.Source != step.Target && !isFolder(host) {
			k.secrets[k.identify(c.path, host)] = true
		}
		return nil // The sandbox has something else there, whatever the user does.
	}
	seen, seenErr := k.in.see(c.path)
	switch {
	case hostErr != nil && unreachable(hostErr):
		return os.Remove(point) // The kernel detaches the mounts on it.
	case hostErr != nil:
		return hostErr
	case seenErr != nil && c.cause&settled == 0:
		// An editor's temporary file holds the secret that is being saved, under a harmless name.
		k.postpone(c)
		return nil
	case seenErr == nil && k.isCurrent(c.path, point, seen, host):
		return nil
	}
	porch := filepath.Join(dir, porchName)
	if err := os.Mkdir(porch, 0o700); err != nil {
		return err
	}
	err := k.prepare(c.path, porch, host)
	if err == nil && seenErr == nil && isFolder(&seen.Statx_t) != isFolder(host) {
		err = os.Remove(point)
	}
	if err == nil {
		// os.Rename would refuse to replace a folder. The mounts move with their mount point.
		err = unix.Rename(filepath.Join(porch, name), point)
	}
	return errors.Join(os.RemoveAll(porch), err)
}

// isCurrent reports whether a shield's entry stands for the user's present file.
func (k *Keeper) isCurrent(p, point string, seen *sight, host *unix.Statx_t) bool {
	if isLink(host) && isLink(&seen.Statx_t) {
		original, _ := os.Readlink(p)
		copied, _ := os.Readlink(point)
		return original == copied
	}
	masked := seen.isMount() && !seen.shows(host) && k.secrets[k.identify(p, host)]
	return seen.shows(host) || masked
}

// isShieldLink reports whether p is a link that a shield has a copy of, in place of a mount.
func (k *Keeper) isShieldLink(p string, host *unix.Statx_t) bool {
	return isLink(host) && k.shields[filepath.Dir(p)] != ""
}

// prepare mounts the user's entry p in the porch, with masks on all its secrets. No command can
// enter the porch until they are in place.
func (k *Keeper) prepare(p, porch string, host *unix.Statx_t) error {
	name, secret := filepath.Base(p), k.isSecret(p, host)
	var kind fs.FileMode
	switch {
	case isFolder(host):
		kind = fs.ModeDir
	case isLink(host) && !secret:
		return shield.MakePoint(filepath.Join(porch, name), p, fs.ModeSymlink)
	}
	if err := errors.Join(shield.MakePoint(filepath.Join(porch, name), p, kind), os.Chmod(porch, 0)); err != nil {
		return err
	}
	defer func() { _ = os.Chmod(porch, 0o700) }() // If this fails, so does the rename.
	target := filepath.Join(filepath.Dir(p), porchName, name)
	if secret {
		return k.maskAt(target, p, host)
	}
	if err := k.in.mount(cover{source: p, onHost: true}, target); err != nil || kind != fs.ModeDir {
		return err
	}
	return filepath.WalkDir(p, func(below string, d fs.DirEntry, err error) error {
		if err != nil || below == p && !k.Skips(p) {
			return exposure(below, err)
		}
		info, err := k.stat(below)
		if err == nil && below != p && k.isSecret(below, info) {
			err = k.maskAt(target+below[len(p):], below, info)
		} else if err == nil && (!d.IsDir() || k.needed[below] || !k.Skips(below)) {
			return nil
		}
		if err = exposure(below, err); err == nil && d.IsDir() {
			return fs.SkipDir
		}
		return err
	})
}
