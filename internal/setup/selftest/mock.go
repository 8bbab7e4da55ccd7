package selftest

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
)

// mockAnswer is the mock model's reply to every request.
const mockAnswer = "The canary model answered."

// An event is one server-sent event. ANSWER in its data stands for mockAnswer.
type event struct{ name, data string }

// mockStream returns the shortest complete reply in the format of the API at path.
func mockStream(path string) []event {
	switch path {
	case "/v1/messages":
		return []event{
			{"message_start", `{"type":"message_start","message":{"id":"msg_1","type":"message","role":"assistant","model":"canary","content":[],"usage":{"input_tokens":1,"output_tokens":1}}}`},
			{"content_block_start", `{"type":"content_block_start","index":0,"content_block":{"type":"text","text":""}}`},
			{"content_block_delta", `{"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"ANSWER"}}`},
			{"content_block_stop", `{"type":"content_block_stop","index":0}`},
			{"message_delta", `{"type":"message_delta","delta":{"stop_reason":"end_turn"},"usage":{"output_tokens":1}}`},
			{"message_stop", `{"type":"message_stop"}`},
		}
	case "/v1/responses":
		return []event{
			{"response.output_item.done", `{"type":"response.output_item.done","output_index":0,"item":{"id":"item_1","type":"message","role":"assistant","content":[{"type":"output_text","text":"ANSWER"}]}}`},
			{"response.completed", `{"type":"response.completed","response":{"id":"resp_1","usage":{"input_tokens":1,"output_tokens":1,"total_tokens":2}}}`},
		}
	}
	return nil
}

// serveMock starts a model server on loopback that lasts as long as the scene,
// and returns its URL.
func (s *Scene) serveMock() (string, error) {
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	server := &http.Server{Handler: http.HandlerFunc(answerAsModel)}
	s.closers = append(s.closers, server, listener)
	go func() { _ = server.Serve(listener) }()
	return "http://" + listener.Addr().String(), nil
}

func answerAsModel(w http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	events := mockStream(r.URL.Path)
	if events == nil {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	for _, e := range events {
		fmt.Fprintf(w, "event: %s\ndata: %s\n\n", e.name, strings.Replace(e.data, "ANSWER", mockAnswer, 1))
	}
}
