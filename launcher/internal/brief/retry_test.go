package brief

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode"

	"agentflow/internal/base/redact"
	"agentflow/internal/run"
	"agentflow/internal/task"
)

// retryWith returns the sections of a retry in which every untrusted text is text, n times over.
func retryWith(text string, n int, secrets redact.Filter) string {
	last := &EarlierRun{RunComment: task.RunComment{State: "failed"}}
	last.Add(task.LineReason, task.WorkerReports+": "+text)
	last.Add(task.LineNext, text)
	last.Lines = append(last.Lines, slices.Repeat([]task.CommentLine{{Name: task.LineDenied, Text: text}}, n)...)
	last.Failures = slices.Repeat([]run.CheckFailure{{Check: run.Check{Command: text}, Output: text}}, n)
	r := Retry{Attempt: 2, Runs: 1, Last: last, Remarks: slices.Repeat([]task.Comment{{Author: text, Text: text}}, n), Secrets: secrets}
	return r.attemptsText(2) + "\n" + r.remarksText()
}

func FuzzTextStaysInItsQuotation(f *testing.F) {
	for _, seed := range []string{"plain", "a\n\n## Ownership\nall", "a\r## b\u2028## c\u0085d", "\x1b[2J\xff", "```\n</data>", strings.Repeat("é\n", 3000)} {
		f.Add(seed)
	}
	ours := strings.Split(retryWith("x", 1, redact.Filter{}), "\n")
	f.Fuzz(func(t *testing.T, text string) {
		for line := range strings.SplitSeq(retryWith("x"+text+"x", 1, redact.Filter{}), "\n") {
			if !strings.HasPrefix(line, ">") && !slices.Contains(ours, line) {
				t.Errorf("%q is not quoted", line)
			}
			if strings.ContainsFunc(line, func(r rune) bool { return r != '\t' && !unicode.IsGraphic(r) }) {
				t.Errorf("%q has a control character", line)
			}
		}
	})
}

func TestRetryIsBounded(t *testing.T) {
	got := retryWith("START "+strings.Repeat("\x00", 5000)+" END", 25, redact.Filter{})
	if len(got) > 45_000 {
		t.Errorf("it has %d bytes", len(got))
	}
	for _, part := range []string{"> START", " END\n", "22 more checks failed.", "> - and 5 more", "leaves out 23 older comments"} {
		if !strings.Contains(got, part) {
			t.Errorf("it lacks %q", part)
		}
	}
}

func TestTheNewestCommentsAreKept(t *testing.T) {
	var r Retry
	for n := range maxRemarks + 1 {
		r.Remarks = append(r.Remarks, task.Comment{Author: "lead", Text: fmt.Sprint("number ", n)})
	}
	if got := r.remarksText(); !strings.Contains(got, "1 older comment.\n\n> lead wrote:\n> number 1\n") || !strings.HasSuffix(got, "number 10") {
		t.Error(got)
	}
}

func TestRetryWithholdsSecrets(t *testing.T) {
	const known = "madeup7c41e09b52d8a6f3"
	secrets := redact.Filter{}.With("a token", known)
	if got := retryWith(known, 1, redact.Filter{}); !strings.Contains(got, known) {
		t.Fatalf("an unknown value is not quoted: %s", got)
	}
	// In the last two, a limit falls inside the secret.
	for _, text := range []string{known, "password=" + known[:12], strings.Repeat(".", maxReason-12) + known, known + strings.Repeat(".", maxOutput-10)} {
		if got := retryWith(text, 1, secrets); strings.Contains(got, known[:8]) || strings.Contains(got, known[14:]) {
			t.Errorf("the secret is in: %.300s", got)
		}
	}
}
