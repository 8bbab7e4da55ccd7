package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"agentflow/assets"
	"agentflow/internal/base/filetree"
	"agentflow/internal/base/finding"
	"agentflow/internal/base/signing"
)

// verifications compares the asset gate with sha256sum, on n skills and then on 10n.
func (r rig) verifications(ctx context.Context, agentflow string, n, rounds int) (string, error) {
	var b strings.Builder
	b.WriteString("| Skills | MB | agentflow, ms | sha256sum, ms | Ratio | agentflow's peak memory, MB |\n|---|---|---|---|---|---|\n")
	for _, skills := range []int{n, 10 * n} {
		r.workspace = filepath.Join(r.dir, fmt.Sprint("skills", skills))
		size, err := r.plantSkills(skills, skills)
		if err != nil {
			return "", err
		}
		contenders := []contender{
			{"agentflow", []string{agentflow, "preflight", "--ci"}},
			{"sha256sum", []string{"xargs", "-a", "files", "sha256sum"}},
		}
		var peak int64
		results, err := interleave(contenders, max(1, rounds*n/skills/10), func(i int) (time.Duration, error) {
			took, memory, err := r.timeAndMemory(ctx, contenders[i].argv)
			if i == 0 {
				peak = max(peak, memory)
			}
			return took, err
		})
		if err != nil {
			return "", err
		}
		if err := r.noticesChange(ctx, contenders[0].argv, skills); err != nil {
			return "", err
		}
		ours, theirs := results[0].quantile(0.5), results[1].quantile(0.5)
		fmt.Fprintf(&b, "| %d | %.0f | %.0f | %.0f | %.2f | %.0f |\n", skills, float64(size)/1e6, ours, theirs, ours/theirs, float64(peak)/1e6)
	}
	return b.String(), nil
}

func skillPath(i int) string { return fmt.Sprintf(".agents/skills/skill-%05d", i) }

const toolGrant = "allowed-tools: Read Bash(convert *)\n"

// sampleSkill returns a skill of 50 kB: instructions, a long reference and a script.
func sampleSkill(i int) *filetree.Tree {
	text := func(head, paragraph string, size int) []byte {
		return []byte(head + strings.Repeat(paragraph, size/len(paragraph)))
	}
	const prose = "## Converting\n\nRun `convert --page 2` first, and read [the notes](https://docs.example/notes)! Keep $5 of credit.\n\n- Check each table, and each figure, against the original.\n\n"
	const script = "def convert(path, pages):\n    root = os.environ.get(\"OUTPUT\", \".\")\n    return [render(root, path, page) for page in pages]\n\n"
	return &filetree.Tree{Files: []filetree.File{
		{Path: "SKILL.md", Kind: filetree.Plain, Data: text(fmt.Sprintf("---\nname: skill-%05d\ndescription: Converts documents\n%s---\n", i, toolGrant), prose, 8000)},
		{Path: "reference.md", Kind: filetree.Plain, Data: text("", prose, 37_000)},
		{Path: "scripts/run.py", Kind: filetree.Exec, Data: text("#!/usr/bin/env python3\n", script, 5000)},
	}}
}

// plantSkills writes n skills into the workspace. The last signed of them each get a signed
// approval. The others hold only instructions, and are pinned.
func (r rig) plantSkills(n, signed int) (size int, err error) {
	signer, _, err := signing.LoadOrCreate(filepath.Join(r.dir, "reviewer.key"))
	if err := errors.Join(err, os.MkdirAll(filepath.Join(r.workspace, ".agents", "skills"), 0o755)); err != nil {
		return 0, err
	}
	var files strings.Builder
	lock := lockFile{Version: 1, Keys: []lockKey{{"reviewer", signer.Public().Text()}}}
	var capabilities []string // Every signed sample has the same ones.
	for i := range n {
		tree, path := sampleSkill(i), skillPath(i)
		if i < n-signed {
			tree.Files = tree.Files[:2]
			tree.Files[0].Data = bytes.Replace(tree.Files[0].Data, []byte(toolGrant), nil, 1)
		}
		if err := tree.Write(filepath.Join(r.workspace, path)); err != nil {
			return 0, err
		}
		if i == n-signed {
			if capabilities, err = capabilitiesAt(filepath.Join(r.workspace, path)); err != nil {
				return 0, err
			}
		}
		entry := assets.Entry{Name: filepath.Base(path), Path: path, Digest: tree.Digest()}
		if i < n-signed {
			lock.Skills = append(lock.Skills, entry)
		} else if err := lock.approve(signer, entry, capabilities); err != nil {
			return 0, err
		}
		for _, f := range tree.Files {
			size += len(f.Data)
			fmt.Fprintf(&files, "%s/%s\n", path, f.Path)
		}
	}
	return size, errors.Join(
		os.WriteFile(filepath.Join(r.workspace, "files"), []byte(files.String()), 0o644),
		os.WriteFile(filepath.Join(r.workspace, "agentflow.yaml"), []byte("command: 'true'\n"), 0o644),
		lock.write(r.workspace))
}

// noticesChange verifies that a command really reads the skills. It changes the very last file, and
// returns an error unless the command reports that.
func (r rig) noticesChange(ctx context.Context, argv []string, skills int) error {
	if err := os.WriteFile(filepath.Join(r.workspace, skillPath(skills-1), "scripts", "run.py"), nil, 0o755); err != nil {
		return err
	}
	if _, err := r.time(ctx, argv); err == nil || !strings.Contains(err.Error(), finding.AssetChanged) {
		return errors.Join(errors.New("a changed skill was not noticed"), err)
	}
	return nil
}
