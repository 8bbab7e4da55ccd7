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

const (
	// reserveName is the file in the private folder that keeps room for the run's record.
	reserveName = "reserve"
	// firstCheck is when the disks are first checked. A command that ends sooner pays for no reserve.
	firstCheck = 20 * time.Millisecond
)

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
		b.disks = disk.NewMonitor(append(folders, filepath.Dir(b.private)), filepath.Join(b.private, reserveName))
	}
	return func(ctx context.Context) *breach {
		var low *disk.Low
		for next := firstCheck; low == nil; {
			select {
			case <-ctx.Done(): // A small disk can fill up between two checks, so check once more.
				if low, _ = b.disks.Check(); low == nil {
					return nil
				}
			case <-time.After(next):
				b.disks.Reserve()
				low, next = b.disks.Check()
			}
		}
		return &breach{LimitDisk, finding.Finding{
			Code: finding.DiskLow, Problem: fmt.Sprintf("the disk that holds %s was about to be full: %s", low.Folder, low),
			Next: "free some space there, and find out what the run wrote; `agentflow runs restore` undoes a run in a live folder",
		}}
	}
}
