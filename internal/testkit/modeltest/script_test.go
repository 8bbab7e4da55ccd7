package modeltest

import (
	"fmt"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestOnlyARetriedStepIsRepeatedAndOnlyTwice(t *testing.T) {
	script := []Step{Retried("first"), Shell("second"), Retried("third"), Say("last")}
	// A letter for each call so far: it ended, or is still running.
	for results, want := range map[string]string{
		"": "first", "e": "second", "r": "first", "rr": "first", "rrr": "second", "re": "second",
		"er": "third", "ree": "third", "eer": "third", "eere": "last", "eee": "last",
	} {
		var input []object
		for i, result := range results {
			output := map[rune]string{'e': "Script completed", 'r': stillRunning + " 1"}[result]
			input = append(input, object{"call_id": fmt.Sprint(callPrefix, i), "output": output})
		}
		body := encode(object{"tools": []object{{"name": scriptTool}}, "input": input})
		w := httptest.NewRecorder()
		(&Server{script: script}).ServeHTTP(w, httptest.NewRequestWithContext(t.Context(), "POST", "/responses", strings.NewReader(body)))
		if !strings.Contains(w.Body.String(), want) {
			t.Errorf("after %q, the answer lacks %q:\n%s", results, want, w.Body)
		}
	}
}
