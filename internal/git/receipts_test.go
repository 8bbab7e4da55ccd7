package git

import (
	"strings"
	"testing"

	"agentflow/internal/testkit/testenv"
)

func TestSkipReviewsSkipsOnlyEmptyReviewCommits(t *testing.T) {
	p := newProject(t)
	first, proved := p.commit("a", "1"), p.commit("a", "2")
	const review = "review\n\n" + ReviewTrailer + "x"
	commit := func(message, filesOf string, parents ...string) string {
		args := []string{"commit-tree", "-m", message, filesOf + "^{tree}"}
		for _, parent := range parents {
			args = append(args, "-p", parent)
		}
		return testenv.Git(t, p.top, args...)
	}
	once := commit(review, proved, proved)
	twice := commit(review, proved, once)
	skipped := map[string]string{once: proved, twice: proved}
	tips := []string{
		once, twice, proved, "", "HEAD", strings.Repeat("0", 40),
		commit(review, first, proved), commit("empty", proved, once), commit(review, proved, proved, first), commit(review, proved),
	}
	repo, err := Discover(p.top)
	check(t, err)
	g, err := repo.Runner(t.Context())
	check(t, err)
	works, err := g.History().SkipReviews(t.Context(), tips...)
	check(t, err)
	for at, tip := range tips {
		if want, ok := skipped[tip]; ok && works[tip] != want || !ok && works[tip] != tip {
			t.Errorf("tip %d, %s, maps to %s", at, tip, works[tip])
		}
	}
}
