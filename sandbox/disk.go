package sandbox

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"time"

	"agentflow/internal/base/finding"
	"agentflow/sandbox/internal/disk"
	"agentflow/sandbox/internal/view"
)

// reserveName is the file in the private folder that keeps room for the run's record.
const reserveName = "reserve"

// diskGuard returns the guard that stops a command before a disk that it can write is full.
func (b *Box) diskGuard() guard {
	if b.disks == nil {
		var folders []string
		for _, e := range b.area.View {
			// Scratch is written to the private folder, or beside the write paths.
			if e.Access == view.Write {
				folders = append(folders, cmp.Or(e.Source, e.Path))
			}
		}
		b.disks = disk.NewMonitor(folders, filepath.Join(b.private, reserveName))
	}
	return func(ctx context.Context) *breach {
		for last := false; ; {
			low, next := b.disks.Check()
			if low != nil {
				return &breach{LimitDisk, finding.Finding{
					Code: finding.DiskLow, Problem: fmt.Sprintf("the disk that holds %s was about to be full: %s", low.Folder, low),
					Next: "free some space there, and find out what the run wrote; `agentflow runs restore` undoes a run in a live folder",
				}}
			}
			if last {
				return nil
			}
			select {
			case <-ctx.Done():
				last = true // A small disk can fill up between two checks.
			case <-time.After(next):
			}
		}
	}
}
