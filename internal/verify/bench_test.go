package verify

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"agentflow/internal/receipt"
	"agentflow/internal/testkit/testenv"
)

// provedSeries puts n proved commits on the branch series, each of which changes the file b.
func (c clone) provedSeries(n int) {
	template := c.Sign(nil).Predicate
	importAll := func(message func(i int) string) {
		var stream strings.Builder
		stream.WriteString("reset refs/heads/series\nfrom refs/heads/main\n")
		for i := range n {
			text := message(i)
			fmt.Fprintf(&stream, "commit refs/heads/series\ncommitter a <a@example.test> 1 +0000\ndata %d\n%s\nM 644 inline b\ndata 8\n%08d\n", len(text), text, i)
		}
		_, err := c.runner().Output(c.TB.Context(), []byte(stream.String()), "fast-import", "--quiet", "--force")
		testenv.Check(c.TB, err)
	}
	importAll(func(int) string { return "" })
	trees := strings.Fields(c.Git("log", "--reverse", "--format=%T", "main~..series"))
	importAll(func(i int) string {
		// The bases are unknown commits, as after a rebase.
		template.Base, template.BaseTree = fmt.Sprintf("%040d", i), trees[i]
		signed, err := receipt.Sign(c.Key, receipt.TreeOf(trees[i+1], nil), template)
		testenv.Check(c.TB, err)
		return "work\n\n" + signed.Line()
	})
}

func BenchmarkRange(b *testing.B) {
	for _, n := range []int{1, 1000, 10_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			c := newClone(b)
			c.provedSeries(n)
			want, before := strings.TrimSpace(strings.Repeat("proved ", n)), processorTime()
			for b.Loop() {
				c.want("main..series", want)
			}
			b.ReportMetric(float64((processorTime()-before).Milliseconds())/float64(b.N), "cpu-ms/op")
		})
	}
}

// processorTime returns what this process and its finished children have used.
func processorTime() (total time.Duration) {
	for _, who := range []int{syscall.RUSAGE_SELF, syscall.RUSAGE_CHILDREN} {
		var usage syscall.Rusage
		_ = syscall.Getrusage(who, &usage) // It fails only for an unknown who.
		total += time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	return total
}
