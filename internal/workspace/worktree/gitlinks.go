package worktree

// SubmoduleCommit returns the commit that is checked out at rel, which is one of t.Submodules.
func (t *Tree) SubmoduleCommit(rel string) string {
	return t.folder.tip.files[t.folder.fromTop(rel)].ID
}
