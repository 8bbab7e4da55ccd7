package sources

import "strconv"

// maxTurns bounds the memory for one chat.
const maxTurns = 100_000

// A chat is VS Code's session object, without its text.
type chat struct{ turns []turn }

// A turn is one request in a chat. In files from before VS Code added modelState, the other fields
// say how it ended.
type turn struct {
	hasModelState, answered, failed, cancelled bool
	modelState                                 int8
}

const (
	modelComplete = 1
	modelFailed   = 3
	modelLast     = 4
)

func (c *chat) state() State {
	if len(c.turns) == 0 {
		return Unknown
	}
	switch t := c.turns[len(c.turns)-1]; {
	case t.hasModelState && (t.modelState < 0 || t.modelState > modelLast):
		return Unknown
	case t.hasModelState && t.modelState != modelComplete && t.modelState != modelFailed, t.cancelled:
		return CutOff
	case t.modelState == modelFailed, t.failed:
		return Failed
	case t.hasModelState, t.answered:
		return Complete
	}
	return CutOff
}

// A chatEdit is one line of the log format.
type chatEdit struct {
	kind int
	// path is cut after four steps, which is deeper than any field that the chat type keeps.
	path []string
	// keep is how many existing items an append retains, or -1 for all.
	keep  int
	value chatValue
}

const (
	editSnapshot = iota
	editSet
	editAppend
	editDelete
)

func (e *chatEdit) parse(d *decoder) {
	*e = chatEdit{kind: -1, keep: -1}
	for key := range d.fields() {
		switch string(key) {
		case "kind":
			e.kind = d.number()
		case "i":
			e.keep = d.number()
		case "v":
			e.value.parse(d)
		case "k":
			d.items(func() {
				step := string(d.literal())
				if step == "" {
					step = d.word()
				}
				if len(e.path) < 4 {
					e.path = append(e.path, step)
				}
			})
		}
	}
}

// A chatValue is an edit's value, decoded in every way that could be needed. The edit's path
// decides which way applies, and the path may come after the value.
type chatValue struct {
	literal string
	version int
	// turns is the value as a list of requests, or as a session.
	turns    []turn
	overflow bool
	// asTurn is the value as a request, asState as a request's modelState, and asResult as its
	// result.
	asTurn, asState, asResult turn
}

func (v *chatValue) parse(d *decoder) {
	*v = chatValue{literal: string(d.literal())}
	if v.literal != "" {
		return
	}
	if next, _ := d.peek(); next == '[' {
		v.parseTurns(d)
		return
	}
	for key := range d.fields() {
		v.asResult.answered = true
		switch string(key) {
		case "version":
			v.version = d.number()
		case "requests":
			v.parseTurns(d)
		case "value":
			v.asState.setModelState(d.number())
		case "errorDetails":
			v.asResult.failed = d.isSet()
		default:
			v.asTurn.parseField(d, key)
		}
	}
}

func (v *chatValue) parseTurns(d *decoder) {
	d.items(func() {
		var t turn
		for key := range d.fields() {
			t.parseField(d, key)
		}
		v.overflow = len(v.turns) == maxTurns
		if !v.overflow {
			v.turns = append(v.turns, t)
		}
	})
}

func (t *turn) parseField(d *decoder, key []byte) {
	switch string(key) {
	case "modelState":
		d.field(func() { t.setModelState(d.number()) }, "value")
	case "isCanceled":
		t.cancelled = d.isTrue()
	case "result":
		next, _ := d.peek()
		t.answered = next == '{'
		d.field(func() { t.failed = d.isSet() }, "errorDetails")
	}
}

func (t *turn) setModelState(n int) {
	t.hasModelState, t.modelState = true, int8(min(n, modelLast+1))
}

// apply replays an edit, and reports whether it was understood.
func (c *chat) apply(e chatEdit) bool {
	switch {
	case e.kind < editSnapshot || e.kind > editDelete, e.value.version > 3 && e.kind == editSnapshot:
		return false
	case e.kind == editSnapshot:
		c.turns = e.value.turns
	case len(e.path) == 0 || e.path[0] != "requests":
		return true
	case len(e.path) > 1:
		return c.editTurn(e)
	case e.kind == editAppend:
		if e.keep >= 0 {
			c.turns = c.turns[:min(e.keep, len(c.turns))]
		}
		c.turns = append(c.turns, e.value.turns...)
	default:
		c.turns = e.value.turns
	}
	if e.value.overflow || len(c.turns) > maxTurns {
		c.turns = nil
		return false
	}
	return true
}

func (c *chat) editTurn(e chatEdit) bool {
	i, err := strconv.Atoi(e.path[1])
	if err != nil || i < 0 || i >= len(c.turns) {
		return false
	}
	switch t, v, rest := &c.turns[i], e.value, e.path[2:]; {
	case len(rest) == 0:
		*t = v.asTurn
	case len(rest) > 1:
		if n, err := strconv.Atoi(v.literal); err == nil && rest[0] == "modelState" && rest[1] == "value" {
			t.setModelState(max(n, -1))
		}
	case rest[0] == "modelState":
		t.hasModelState, t.modelState = v.asState.hasModelState, v.asState.modelState
	case rest[0] == "result":
		t.answered, t.failed = v.asResult.answered, v.asResult.failed
	case rest[0] == "isCanceled":
		t.cancelled = v.literal == "true"
	}
	return true
}
