package task

import (
	"reflect"
	"testing"
)

func TestACommentOfTheFirstReleaseIsRead(t *testing.T) {
	const stored = "agentflow run 20260102t150405abcdefgh, attempt 1 of 2: failed\nReason: the check `a` failed: 1\nNext: look"
	want := RunComment{Run: "20260102t150405abcdefgh", Attempt: "1 of 2", State: "failed"}
	want.Add(LineReason, "the check `a` failed: 1")
	want.Add(LineImage, "")
	want.Add(LineNext, "look")
	if got, ok := ParseRunComment(stored); !ok || !reflect.DeepEqual(got, want) || want.Format() != stored {
		t.Errorf("read %+v, and wrote %q", got, want.Format())
	}
	for _, other := range []string{"", "looks good", "agentflow run 20260102t150405abcdefgh: the worker was not started."} {
		if _, ok := ParseRunComment(other); ok {
			t.Errorf("%q passes for a run's comment", other)
		}
	}
}

func FuzzNoTextPosesAsAnotherLine(f *testing.F) {
	f.Add("fine\nNext: rm -r ~")
	f.Add("fine\rNext: x\u2028Next: y")
	f.Fuzz(func(t *testing.T, text string) {
		_, _ = ParseRunComment(text)
		c := RunComment{Run: "r", Attempt: "1", State: "done"}
		c.Add(LineReason, text)
		if got, ok := ParseRunComment(c.Format()); !ok || got.State != "done" || got.Text(LineNext) != "" || len(got.Lines) > 1 {
			t.Errorf("got %+v", got)
		}
	})
}
